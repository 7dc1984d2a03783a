package classify

import "strings"

// cloudCommands holds tools whose usual effect is on another machine, so a
// subcommand that is not listed as looking counts as a change.
func cloudCommands() []command {
	const (
		changing = "create* delete* remove* rm rb destroy* update* set* unset add* put* deploy* apply start stop restart reset scale " +
			"resize run exec ssh scp import restore rollback promote cancel enable disable patch sync cp mv invoke submit upload* purge " +
			"publish suspend resume reboot failover move attach* detach* send call execute clear"
		looking = "list* ls describe* show* get* status info logs log tail read whoami version help inspect view search query wait " +
			"exists check* history cat ps *:list *:info preview diff validate plan"
	)
	verbs := func(first ...command) []command {
		return append(first, command{names: changing, does: &changes, operands: "mention"}, command{names: looking, does: &queries, operands: "text", then: func(c *call) {
			if c.anyOperand("create delete remove rm destroy update set write purge clear") { // the word that looked was a noun
				c.effect(&changes)
			}
		}})
	}
	secrets := func(nouns, readers string) command {
		return command{names: nouns, does: &changes, anywhere: true, subs: verbs(command{names: readers, does: &reveals, operands: "text"})}
	}
	copies := command{names: "cp sync mv rsync copy move", operands: "text", options: "--exclude --include --acl", then: bucketCopy}
	return []command{
		{names: "terraform tofu terragrunt", does: &changes, long: true, options: "-chdir=chdir -var -var-file=read -out=write -target", subs: []command{
			{names: "fmt", does: &edits},
			{names: "validate version providers graph", does: &loads},
			{names: "init get plan show output console", does: &loads, then: func(c *call) { c.effect(&queries) }},
			{names: "state workspace", does: &changes, subs: []command{{names: "list show pull select", does: &queries, operands: "text"}}},
			{names: "login", does: &reveals},
		}},
		{names: "tflint tfsec checkov terraform-docs ansible-lint cfn-lint trivy", does: &builds},
		{names: "aws awscli", does: &changes, options: "--profile --region --output --query --endpoint-url --color --ca-bundle --cli-read-timeout", subs: []command{
			{names: "help", does: &inert},
			{names: "configure", does: &configures, subs: []command{{names: "get export-credentials", does: &reveals}, {names: "list*", does: &surveys}}},
			{names: "*", does: &changes, subs: []command{ // a service, and then its operation
				{names: "get-secret-value batch-get-secret-value get-session-token assume-role* get-login* get-authorization-token " +
					"create-access-key get-token get-password-data get-federation-token get-role-credentials", does: &reveals, operands: "text"},
				{names: "get-parameter*", does: &queries, operands: "text", when: []command{{names: "--with-decryption", does: &reveals}}},
				copies,
				{names: "describe-* list-* get-* head-* batch-get-* lookup-* search-* filter-* validate-* ls scan query tail wait help", does: &queries},
				{names: "*", does: &changes},
			}},
		}},
		{names: "gcloud az doctl oci hcloud linode-cli ibmcloud scw eksctl", does: &changes, anywhere: true,
			options: "--project --region --zone --format --filter -g --resource-group -n --name -o --output --query", subs: verbs(
				command{names: "print-access-token print-identity-token get-access-token list-keys show-connection-string config-helper",
					does: &reveals, operands: "text"},
				command{names: "get-credentials login", does: &configures, operands: "text"},
				command{names: "run", does: &changes, subs: []command{{names: "services jobs revisions", does: &changes, subs: verbs()}}},
				secrets("secrets secret", "access show download"),
				secrets("keys credential", "list show"),
				copies,
			)},
		{names: "gsutil s3cmd rclone mc azcopy", does: &changes, subs: []command{copies, {names: "ls lsd lsl cat du stat size version", does: &queries}}},
		{names: "bq", does: &changes, subs: []command{{names: "ls show head", does: &queries}}},
		{names: "vault", does: &changes, anywhere: true, subs: []command{
			{names: "read get print lookup login", does: &reveals, operands: "text"}, {names: "status list version", does: &queries},
		}},
		{names: "sops", does: &manages, when: []command{{names: "-d --decrypt", does: &reveals}}, subs: []command{{names: "decrypt exec-env", does: &reveals}}},
		{names: "pulumi cdk cdktf sam serverless sls sst vercel netlify fly flyctl heroku railway wrangler firebase supabase amplify eb " +
			"argocd flux nomad consul skaffold kamal cap eas doppler stripe istioctl linkerd velero kops etcdctl rabbitmqctl " +
			"flyway liquibase twilio fastlane databricks pscale neonctl turso", does: &changes, anywhere: true, subs: verbs(
			command{names: "deploy", does: &changes, when: dryRun},
			command{names: "start", then: func(c *call) {
				if c.evidence == "supabase start" { // its local stack
					c.effect(&manages)
				} else {
					c.effect(&changes)
				}
			}},
			command{names: "token auth:token", does: &reveals},
			command{names: "up publish", does: &changes},
			command{names: "dev build synth serve init local emulators:* types package", does: &runs},
		)},
		{names: "kafka-topics kafka-topics.* kafka-configs kafka-configs.* kafka-consumer-groups kafka-consumer-groups.*", does: &changes, when: []command{{names: "--list --describe", does: &queries}}},
		{names: "dbt", does: &runs, subs: []command{{names: "run build seed snapshot run-operation", does: &changes}}},
		{names: "ansible ansible-playbook salt fab packer", does: &changes, when: []command{{names: "--check --syntax-check --list-*", does: &runs}},
			subs: []command{{names: "validate fmt", does: &builds}}},
	}
}

// bucketCopy reads a copy in which either end may be a bucket.
func bucketCopy(c *call) {
	last := len(c.operands) - 1
	if last < 1 || isRemote(c.operands[last]) || hasGap(c.operands[last]) || strings.HasSuffix(c.evidence, " mv") || strings.HasSuffix(c.evidence, " move") {
		c.effect(&changes)
	} else {
		c.effect(&queries)
		c.touch(fill, c.operands[last])
		if c.has("--delete -d") {
			c.touch(remove, c.operands[last]+"/*")
		}
	}
	for _, from := range c.operands[:max(0, last)] {
		if !isRemote(from) {
			c.touch(tree, from)
		}
	}
}
