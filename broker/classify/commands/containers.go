package commands

import "slices"

// ContainerQueries are the subcommands of docker and its kin that only look.
const ContainerQueries = "ps ls list images inspect logs top stats history version info port diff events df config show"

func containerRows() []Row {
	const (
		looks      = ContainerQueries
		runOptions = "-v --volume --mount -e --env --env-file=read -p --publish --name -w --workdir -u --user " +
			"--network --net --pid --ipc --userns --cap-add --device --security-opt --entrypoint --platform -m " +
			"--memory --cpus -l --label -h --add-host --restart --gpus --index --pull --hostname --tmpfs --link --shm-size"
	)
	common := []Row{
		{Names: looks, Does: "surveys", Operands: "text"},
		{Names: "run create exec", Does: "manages", Operands: "rest", Options: runOptions, Then: "container"},
		{Names: "build bake", Does: "runs", Operands: "tree",
			Options: "-t --tag -f=read --file=read --build-arg --target --platform --secret -o --output",
			When:    []Row{{Names: "--push", Does: "publishes"}}},
		{Names: "pull search", Does: "downloads", Operands: "text"},
		{Names: "push", Does: "publishes", Operands: "text"},
		{Names: "prune", Does: "disrupts"},
		{Names: "rm rmi kill stop", Does: "manages", Operands: "text", Then: "removesContainers"},
		{Names: "down", Does: "manages", When: []Row{{Names: "-v --volumes", Does: "disrupts"}}},
		{Names: "cp", Does: "manages", Operands: "tree fill"},
		{Names: "login logout", Does: "configures", Operands: "text"},
	}
	group := func(names, options string) Row {
		return Row{Names: names, Does: "manages", Options: options, Subs: slices.Clone(common)}
	}
	const composeOptions = "-f --file -p --project-name --profile --env-file"
	return []Row{
		// These start the rest of their arguments in a container or a machine of the user's.
		{Names: "sail ddev lando toolbox distrobox distrobox-enter devcontainer lxc incus multipass limactl lima orb wsl",
			Does: "manages", Operands: "text", Then: "elsewhere"},
		{Names: "docker podman nerdctl finch container", Does: "manages", Options: "-H --host --context --config",
			Then: "remoteDaemon", Subs: append([]Row{
				group("container image system builder buildx network manifest context", ""),
				group("compose", composeOptions),
				{Names: "volume", Does: "manages",
					Subs: []Row{{Names: looks, Does: "surveys"}, {Names: "rm remove prune", Does: "disrupts"}}},
				{Names: "stack service swarm node secret", Does: "changes",
					Subs: []Row{{Names: looks, Does: "queries"}}},
			}, common...)},
		group("docker-compose podman-compose", composeOptions),
		{Names: "skopeo crane oras cosign", Does: "publishes",
			Subs: []Row{{Names: "inspect ls manifest digest pull verify list-tags", Does: "downloads"}}},
		{Names: "kind minikube k3d colima vagrant", Does: "manages", Anywhere: true,
			Subs: []Row{
				{Names: "delete destroy", Does: "disrupts"}, {Names: "ssh", Does: "manages", Operands: "text", Then: "elsewhere"},
			}},

		{Names: "kubectl oc k", Does: "changes", Operands: "text",
			Options: "-n --namespace --context --cluster --kubeconfig --user -s --server -o --output -l " +
				"--selector -c -f=address --filename=address --from-file=mention",
			When: []Row{{Names: "--dry-run", Does: "queries"}}, Subs: []Row{
				{Names: "get describe", Does: "queries", Operands: "text", Then: "showsSecrets"},
				{Names: "logs top explain version api-* cluster-info diff wait events kustomize", Does: "queries",
					Operands: "text", Options: "--tail"},
				{Names: "create", Does: "changes", When: []Row{{Names: "--dry-run", Does: "queries"}},
					Subs: []Row{{Names: "token", Does: "reveals"}}},
				{Names: "auth", Does: "changes", Subs: []Row{{Names: "can-i whoami", Does: "queries"}}},
				{Names: "rollout", Does: "changes",
					Subs: []Row{{Names: "status history", Does: "queries", Operands: "text"}}},
				{Names: "exec run debug attach", Does: "changes", Operands: "text rest"},
				{Names: "cp", Does: "changes", Operands: "tree fill"},
				{Names: "port-forward proxy", Does: "connects", Operands: "text"},
				{Names: "config", Does: "configures", Operands: "text", Subs: []Row{
					{Names: "current-context get-*", Does: "surveys"},
					{Names: "view", Does: "surveys", When: []Row{{Names: "--raw --flatten", Does: "reveals"}}},
				}},
			}},
		{Names: "helm helmfile", Does: "changes", Options: "-n --namespace --kube-context -f=read --values=read --set",
			When: []Row{{Names: "--dry-run", Does: "queries"}}, Subs: []Row{
				{Names: "list ls status get history show search pull diff repo dependency dep", Does: "queries",
					Operands: "text"},
				{Names: "template lint package create version env", Does: "builds"},
			}},
		{Names: "ko", Does: "publishes", Subs: []Row{{Names: "version", Does: "inert"}}},
		{Names: "kustomize kubeconform", Does: "builds"},
	}
}
