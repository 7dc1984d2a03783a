package classify

import (
	"slices"
	"strings"
)

const containerQueries = "ps ls list images inspect logs top stats history version info port diff events df config show"

func containerCommands() []command {
	const (
		looks      = containerQueries
		runOptions = "-v --volume --mount -e --env --env-file=read -p --publish --name -w --workdir -u --user --network --net --pid --ipc " +
			"--userns --cap-add --device --security-opt --entrypoint --platform -m --memory --cpus -l --label -h --add-host --restart --gpus"
	)
	common := []command{
		{names: looks, does: &surveys, operands: "text"},
		{names: "run create exec", does: &manages, operands: "rest", options: runOptions, then: container},
		{names: "build bake", does: &runs, operands: "tree", options: "-t --tag -f=read --file=read --build-arg --target --platform --secret -o --output",
			when: []command{{names: "--push", does: &publishes}}},
		{names: "pull search", does: &downloads, operands: "text"},
		{names: "push", does: &publishes, operands: "text"},
		{names: "prune", does: &disrupts},
		{names: "rm rmi kill stop", does: &manages, operands: "text", then: func(c *call) {
			if hasGap(c.plain) || c.has("-a --all") { // whatever a query returns
				c.effect(&disrupts)
			}
		}},
		{names: "down", does: &manages, when: []command{{names: "-v --volumes", does: &disrupts}}},
		{names: "cp", does: &manages, operands: "tree fill"},
		{names: "login logout", does: &configures, operands: "text"},
	}
	group := func(names, options string) command {
		return command{names: names, does: &manages, options: options, subs: slices.Clone(common)}
	}
	const composeOptions = "-f --file -p --project-name --profile --env-file"
	return []command{
		{names: "docker podman nerdctl finch container", does: &manages, options: "-H --host --context --config", then: remoteDaemon, subs: append([]command{
			group("container image system builder buildx network manifest context", ""),
			group("compose", composeOptions),
			{names: "volume", does: &manages, subs: []command{{names: looks, does: &surveys}, {names: "rm remove prune", does: &disrupts}}},
			{names: "stack service swarm node secret", does: &changes, subs: []command{{names: looks, does: &queries}}},
		}, common...)},
		group("docker-compose podman-compose", composeOptions),
		{names: "skopeo crane oras cosign", does: &publishes, subs: []command{{names: "inspect ls manifest digest pull verify list-tags", does: &downloads}}},
		{names: "kind minikube k3d colima vagrant", does: &manages, anywhere: true, subs: []command{{names: "delete destroy", does: &disrupts}}},

		{names: "kubectl oc k", does: &changes, operands: "text",
			options: "-n --namespace --context --cluster --kubeconfig --user -s --server -o --output -l --selector -c -f=address --filename=address " +
				"--from-file=mention",
			when: []command{{names: "--dry-run", does: &queries}}, subs: []command{
				{names: "get describe", does: &queries, operands: "text", then: func(c *call) {
					if kinds := strings.ToLower(c.operand(0)); strings.Contains(kinds, "secret") && c.has("-o --output --template") {
						c.effect(&reveals)
					}
				}},
				{names: "logs top explain version api-* cluster-info diff wait events kustomize", does: &queries, operands: "text", options: "--tail"},
				{names: "create", does: &changes, when: []command{{names: "--dry-run", does: &queries}}, subs: []command{{names: "token", does: &reveals}}},
				{names: "auth", does: &changes, subs: []command{{names: "can-i whoami", does: &queries}}},
				{names: "rollout", does: &changes, subs: []command{{names: "status history", does: &queries, operands: "text"}}},
				{names: "exec run debug attach", does: &changes, operands: "text rest"},
				{names: "cp", does: &changes, operands: "tree fill"},
				{names: "port-forward proxy", does: &connects, operands: "text"},
				{names: "config", does: &configures, operands: "text", subs: []command{
					{names: "current-context get-*", does: &surveys},
					{names: "view", does: &surveys, when: []command{{names: "--raw --flatten", does: &reveals}}},
				}},
			}},
		{names: "helm helmfile", does: &changes, options: "-n --namespace --kube-context -f=read --values=read --set",
			when: []command{{names: "--dry-run", does: &queries}}, subs: []command{
				{names: "list ls status get history show search pull diff repo dependency dep", does: &queries, operands: "text"},
				{names: "template lint package create version env", does: &builds},
			}},
		{names: "ko", does: &publishes, subs: []command{{names: "version", does: &inert}}},
		{names: "kustomize kubeconform", does: &builds},
	}
}

// container reads the options by which a container reaches its host.
func container(c *call) {
	grants := func(capability string) bool { return !among("*SYS_PTRACE *NET_BIND_SERVICE *IPC_LOCK", capability) }
	if c.has("--privileged --device") || slices.ContainsFunc(c.given("--cap-add"), grants) || slices.Contains(c.given("--pid --ipc --userns"), "host") ||
		strings.Contains(strings.Join(c.given("--security-opt"), ""), "unconfined") {
		c.effectBecause(&escalates, "the container gets the rights of the host's root")
	}
	for _, mount := range c.given("-v --volume --mount") {
		from, _, _ := strings.Cut(strings.TrimPrefix(mount, "="), ":")
		for field := range strings.SplitSeq(mount, ",") {
			if key, value, _ := strings.Cut(field, "="); key == "source" || key == "src" {
				from = value
			}
		}
		if from = c.tilde(from, c.state); !strings.ContainsAny(from, "/.") || from == mount && !strings.HasPrefix(mount, c.env.Home) {
			continue // a named or anonymous volume
		}
		c.touch(tree, from)
		if !strings.HasSuffix(mount, ":ro") && !strings.Contains(mount, "readonly") {
			c.touch(fill, from)
		}
	}
}

// remoteDaemon notices a change that is sent to another machine's daemon.
func remoteDaemon(c *call) {
	daemon := c.last("-H --host --context")
	for _, name := range [...]string{"DOCKER_HOST", "DOCKER_CONTEXT"} {
		if b := c.state.find(name); b != nil && daemon == "" {
			daemon = strings.Join(b.values, "")
		}
	}
	looks := among(containerQueries, c.evidence[strings.LastIndexByte(c.evidence, ' ')+1:])
	if daemon != "" && !looks && !among("unix:* default desktop-* colima* orbstack rootless", daemon) {
		c.effect(&changes)
	}
}
