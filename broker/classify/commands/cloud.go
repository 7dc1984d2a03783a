package commands

// cloudRows holds tools whose usual effect is on another machine, so a
// subcommand that is not listed as looking counts as a change.
func cloudRows() []Row {
	const (
		changing = "create* delete* remove* rm rb destroy* update* set* unset add* put* deploy* apply start stop " +
			"restart reset scale resize run exec ssh scp import restore rollback promote cancel enable disable " +
			"patch sync cp mv invoke submit upload* purge publish suspend resume reboot failover move attach* " +
			"detach* send call execute clear"
		looking = "list* ls describe* show* get* status info logs log tail read whoami version help inspect view " +
			"search query wait exists check* history cat ps *:list *:info preview diff validate plan"
	)
	verbs := func(first ...Row) []Row {
		return append(first, Row{Names: changing, Does: "changes", Operands: "mention"},
			Row{Names: looking, Does: "queries", Operands: "text", Then: "nounThatLooks"})
	}
	secrets := func(nouns, readers string) Row {
		return Row{Names: nouns, Does: "changes", Anywhere: true,
			Subs: verbs(Row{Names: readers, Does: "reveals", Operands: "text"})}
	}
	copies := Row{Names: "cp sync mv rsync copy move", Operands: "text", Options: "--exclude --include --acl",
		Then: "bucketCopy"}
	return []Row{
		{Names: "terraform tofu terragrunt", Does: "changes", Long: true,
			Options: "-chdir=chdir -var -var-file=read -out=write -target", Subs: []Row{
				{Names: "fmt", Does: "edits"},
				{Names: "validate version providers graph", Does: "loads"},
				{Names: "init get plan show output console", Does: "loads", Then: "alsoQueries"},
				{Names: "state workspace", Does: "changes",
					Subs: []Row{{Names: "list show pull select", Does: "queries", Operands: "text"}}},
				{Names: "login", Does: "reveals"},
			}},
		{Names: "tflint tfsec checkov terraform-docs ansible-lint cfn-lint trivy", Does: "builds"},
		{Names: "aws awscli", Does: "changes",
			Options: "--profile --region --output --query --endpoint-url --color --ca-bundle --cli-read-timeout",
			Subs: []Row{
				{Names: "help", Does: "inert"},
				{Names: "configure", Does: "configures",
					Subs: []Row{{Names: "get export-credentials", Does: "reveals"}, {Names: "list*", Does: "surveys"}}},
				{Names: "*", Does: "changes", Subs: []Row{ // a service, and then its operation
					{Names: "get-secret-value batch-get-secret-value get-session-token assume-role* get-login* " +
						"get-authorization-token create-access-key get-token get-password-data " +
						"get-federation-token get-role-credentials",
						Does: "reveals", Operands: "text"},
					{Names: "get-parameter*", Does: "queries", Operands: "text",
						When: []Row{{Names: "--with-decryption", Does: "reveals"}}},
					copies,
					{Names: "describe-* list-* get-* head-* batch-get-* lookup-* search-* filter-* validate-* ls " +
						"scan query tail wait help", Does: "queries"},
					{Names: "*", Does: "changes"},
				}},
			}},
		{Names: "gcloud az doctl oci hcloud linode-cli ibmcloud scw eksctl", Does: "changes", Anywhere: true,
			Options: "--project --region --zone --format --filter -g --resource-group -n --name -o --output --query",
			Subs: verbs(
				Row{Names: "print-access-token print-identity-token get-access-token list-keys " +
					"show-connection-string config-helper",
					Does: "reveals", Operands: "text"},
				Row{Names: "get-credentials login", Does: "configures", Operands: "text"},
				Row{Names: "run", Does: "changes",
					Subs: []Row{{Names: "services jobs revisions", Does: "changes", Subs: verbs()}}},
				secrets("secrets secret", "access show download"),
				secrets("keys credential", "list show"),
				copies,
			)},
		{Names: "gsutil s3cmd rclone mc azcopy", Does: "changes",
			Subs: []Row{copies, {Names: "ls lsd lsl cat du stat size version", Does: "queries"}}},
		{Names: "bq", Does: "changes", Subs: []Row{{Names: "ls show head", Does: "queries"}}},
		{Names: "vault", Does: "changes", Anywhere: true, Subs: []Row{
			{Names: "read get print lookup login", Does: "reveals", Operands: "text"},
			{Names: "status list version", Does: "queries"},
		}},
		{Names: "sops", Does: "manages", When: []Row{{Names: "-d --decrypt", Does: "reveals"}},
			Subs: []Row{{Names: "decrypt exec-env", Does: "reveals"}}},
		{Names: "pulumi cdk cdktf sam serverless sls sst vercel netlify fly flyctl heroku railway wrangler " +
			"firebase supabase amplify eb argocd flux nomad consul skaffold kamal cap eas doppler stripe istioctl " +
			"linkerd velero kops etcdctl rabbitmqctl flyway liquibase twilio fastlane databricks pscale neonctl turso",
			Does: "changes", Anywhere: true,
			Subs: verbs(
				Row{Names: "deploy", Does: "changes", When: dryRun},
				Row{Names: "start", Then: "startsStack"},
				Row{Names: "token auth:token", Does: "reveals"},
				Row{Names: "up publish", Does: "changes"},
				Row{Names: "dev build synth serve init local emulators:* types package", Does: "runs"},
			)},
		{Names: "kafka-topics kafka-topics.* kafka-configs kafka-configs.* kafka-consumer-groups " +
			"kafka-consumer-groups.*", Does: "changes", When: []Row{{Names: "--list --describe", Does: "queries"}}},
		{Names: "dbt", Does: "runs", Subs: []Row{{Names: "run build seed snapshot run-operation", Does: "changes"}}},
		{Names: "ansible ansible-playbook salt fab packer", Does: "changes",
			When: []Row{{Names: "--check --syntax-check --list-*", Does: "runs"}},
			Subs: []Row{{Names: "validate fmt", Does: "builds"}}},
	}
}
