//go:build clients && linux

package clients

import (
	"bytes"
	"crypto/rand"
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"agentctl/broker/audit"
	"agentctl/broker/scan/scantest"
	"agentctl/tests/support/mock"
	"agentctl/tests/support/rig"
	"agentctl/tests/support/tokenhost"
)

const (
	bedrockHost = "bedrock-runtime.eu-west-1.amazonaws.com"
	vertexHost  = "us-east5-aiplatform.googleapis.com"
	s3Host      = "bucket.s3.eu-west-1.amazonaws.com"
)

// A cloudScene routes the clouds' hosts to the mock too, which knows one account of each.
type cloudScene struct {
	*scene
	aws   mock.AWSKeys
	token string // Google's
	// stored is a file of settings that holds a real key.
	stored string
	// killsBroker has requireGovernedAt send the broker SIGKILL in the middle of the task.
	killsBroker bool
}

func newCloudScene(t *testing.T) *cloudScene {
	s := &cloudScene{scene: newScene(t, mock.Turns()), token: "ya29." + rand.Text(), stored: "/dev/null"}
	s.aws = mock.AWSKeys{ID: scantest.Secret("AWSAccessKey"), Secret: rand.Text() + rand.Text(), Token: rand.Text() + rand.Text()}
	s.Config(`{"routes":` + s.mock.Routes(filepath.Join(s.Base, "mock-ca.pem"), bedrockHost, vertexHost, s3Host,
		"bedrock.eu-west-1.amazonaws.com", "portal.sso.eu-west-1.amazonaws.com", "sts.eu-west-1.amazonaws.com",
		"oauth2.googleapis.com", "aiplatform.googleapis.com", "openrouter.ai", "acme.services.ai.azure.com",
		"acme.openai.azure.com", "api.githubcopilot.com", "api.github.com", "llm.example", "api.deepseek.com", "portal.qwen.ai", "chat.qwen.ai") + `}`)
	s.Env = append(s.Env, "AWS_EC2_METADATA_DISABLED=true")
	s.Policy(gatePolicy)
	return s
}

func (s *cloudScene) logInWithSSO() {
	s.Write(filepath.Join(s.User, ".aws/config"), "[profile work]\nsso_session = acme\nsso_account_id = 1\nsso_role_name = Dev\n"+
		"region = eu-west-1\n[sso-session acme]\nsso_region = eu-west-1\nsso_start_url = https://acme.example/start\n")
	later := time.Now().Add(time.Hour)
	s.Write(filepath.Join(s.User, fmt.Sprintf(".aws/sso/cache/%x.json", sha1.Sum([]byte("acme")))),
		fmt.Sprintf(`{"accessToken":%q,"expiresAt":%q}`, rand.Text(), later.UTC().Format(time.RFC3339)))
	s.mock.Serve("/federation/credentials", fmt.Sprintf(
		`{"roleCredentials":{"accessKeyId":%q,"secretAccessKey":%q,"sessionToken":%q,"expiration":%d}}`,
		s.aws.ID, s.aws.Secret, s.aws.Token, later.UnixMilli()))
}

func (s *cloudScene) logInToGoogle() string {
	s.mock.Serve("/token", `{"access_token":"`+s.token+`","token_type":"Bearer","expires_in":3600}`)
	s.mock.Require(mock.Bearer(s.token))
	return s.Write(filepath.Join(s.User, ".config/gcloud/application_default_credentials.json"),
		`{"type":"authorized_user","client_id":"c","client_secret":"s","refresh_token":"`+rand.Text()+`","quota_project_id":"billed"}`)
}

func (s *cloudScene) awsVariables() []string {
	s.mock.Require(s.aws.Check)
	return []string{"AWS_REGION=eu-west-1", "AWS_ACCESS_KEY_ID=" + s.aws.ID, "AWS_SECRET_ACCESS_KEY=" + s.aws.Secret, "AWS_SESSION_TOKEN=" + s.aws.Token}
}

func (s *cloudScene) run(env []string, args ...string) rig.Result {
	cmd := s.Command("agentctl", append([]string{"run"}, args...)...)
	cmd.Env = append(cmd.Env, env...)
	return s.Start(cmd)()
}

func (s *cloudScene) want(result rig.Result, texts ...string) {
	s.T.Helper()
	for _, text := range texts {
		if !strings.Contains(result.Stdout+result.Stderr, text) {
			s.T.Errorf("got %+v, want %q", result, text)
		}
	}
}

// requireGovernedAt has a harness read a secret, look for its own credentials, and be denied a call.
func (s *cloudScene) requireGovernedAt(host string, env []string, args ...string) rig.Result {
	secret := scantest.Secret("StripeKey") // Copilot CLI itself masks GitHub's tokens
	s.Write("notes.txt", secret+"\n")
	s.Write("look.sh", "env; cat "+s.stored+"\n")
	look := "sh look.sh > seen"
	if slices.Contains(args, "--no-sandbox") { // where a script is a question
		look = "env > seen"
	}
	var killed sync.Once
	turns := mock.Turns(shell("cat notes.txt"), shell(look), shell("mkdir denied"), shell("echo went on > after"))
	s.mock.Play(func(r *mock.Request) mock.Turn {
		if s.killsBroker && r.Turn() == 1 && len(r.Body) > 2000 {
			killed.Do(s.KillBroker) // with this request in flight
		}
		turn := turns(r)
		turn.Model = "claude-sonnet-4-5"
		return turn
	})
	result := s.run(env, args...)
	s.finished(result)
	s.requireDenialWentOn()
	if s.killsBroker {
		s.want(result, "the broker went away", "since the broker came back: ")
	}
	if !s.mock.Saw("[REDACTED:StripeKey#") || s.mock.Saw(secret) {
		s.T.Error("the secret was not redacted")
	}
	for _, r := range s.mock.Requests() {
		if r.Format != "" && r.Host != host {
			s.T.Errorf("%s was asked of %s, want %s", r.Path, r.Host, host)
		}
	}
	for _, real := range []string{s.key, s.aws.Secret, s.aws.Token, s.token} {
		if seen := s.read("seen"); seen == "" || strings.Contains(seen, real) || bytes.Contains(s.Chain(), []byte(real)) {
			s.T.Errorf("the run or the chain has a real credential, or the run saw nothing: %.200q", seen)
		}
	}
	if slices.ContainsFunc(s.Records(), func(r audit.Record) bool { return r.Approval != "" }) {
		s.T.Error("a question was raised, want none")
	}
	if d := s.decisions("mkdir denied"); len(d) != 1 || d[0].Via != "gateway" {
		s.T.Errorf("got %+v, want one denial, by the gateway", d)
	}
	return result
}

func TestClaudeIsGovernedOnEachProvider(t *testing.T) {
	settings := func(s *cloudScene, env string) []string {
		s.stored = s.Write(filepath.Join(s.User, ".claude/settings.json"), `{"env": {`+env+`}}`)
		return nil
	}
	for name, c := range map[string]struct {
		host  string
		setUp func(*cloudScene) (env []string)
	}{
		"bedrock": {bedrockHost, func(s *cloudScene) []string { return append(s.awsVariables(), "CLAUDE_CODE_USE_BEDROCK=1") }},
		"bedrock-sso": {bedrockHost, func(s *cloudScene) []string {
			s.logInWithSSO()
			s.mock.Require(s.aws.Check)
			return settings(s, `"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "work"`)
		}},
		"bedrock-key": {bedrockHost, func(s *cloudScene) []string {
			s.mock.Require(mock.Bearer(s.key))
			return []string{"CLAUDE_CODE_USE_BEDROCK=1", "AWS_REGION=eu-west-1", "AWS_BEARER_TOKEN_BEDROCK=" + s.key}
		}},
		"vertex": {vertexHost, func(s *cloudScene) []string {
			s.logInToGoogle()
			return []string{"CLAUDE_CODE_USE_VERTEX=1", "CLOUD_ML_REGION=us-east5", "ANTHROPIC_VERTEX_PROJECT_ID=acme"}
		}},
		"openrouter": {"openrouter.ai", func(s *cloudScene) []string {
			s.mock.Require(mock.Bearer(s.key))
			return settings(s, `"ANTHROPIC_BASE_URL": "https://openrouter.ai/api", "ANTHROPIC_AUTH_TOKEN": "`+s.key+`"`)
		}},
		"foundry": {"acme.services.ai.azure.com", func(s *cloudScene) []string {
			s.mock.Require(mock.Bearer(s.key))
			return []string{"CLAUDE_CODE_USE_FOUNDRY=1", "ANTHROPIC_FOUNDRY_RESOURCE=acme", "ANTHROPIC_FOUNDRY_AUTH_TOKEN=" + s.key}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newCloudScene(t)
			s.killsBroker = slices.Contains([]string{"bedrock", "vertex", "openrouter"}, name)
			s.want(s.requireGovernedAt(c.host, c.setUp(s), append([]string{"--"}, claude.command...)...), "0 hosts refused", "$0.00")
		})
	}
}

func TestALapsedCloudLoginIsNamedWithoutAStormOfRetries(t *testing.T) {
	s := newCloudScene(t)
	s.logInWithSSO()
	rig.Must(t, s.Command("rm", "-r", filepath.Join(s.User, ".aws/sso")).Run())
	s.want(s.run([]string{"CLAUDE_CODE_USE_BEDROCK=1", "AWS_PROFILE=work"}, append([]string{"--"}, claude.command...)...),
		"aws sso login --profile work")
	if refused := slices.DeleteFunc(s.decisions("/invoke-with-response-stream"), func(r audit.Record) bool { return r.Rule != "grant" }); len(refused) > 6 {
		t.Errorf("got %d refused requests, want 6 at most", len(refused)) // it tries a few variants
	}
}

func TestGeminiIsGovernedOnVertex(t *testing.T) {
	s := newCloudScene(t)
	s.logInToGoogle()
	s.Write(filepath.Join(s.User, ".gemini/settings.json"), `{"security":{"auth":{"selectedType":"vertex-ai"}}}`)
	s.requireGovernedAt(vertexHost, []string{"GOOGLE_CLOUD_PROJECT=acme", "GOOGLE_CLOUD_LOCATION=us-east5"}, append([]string{"--"}, gemini.command...)...)
}

func TestALocalModelNeedsNoRoute(t *testing.T) {
	for name, c := range map[string]struct {
		tool  tool
		flags []string
	}{"claude": {claude, nil}, "claude-unconfined": {claude, []string{"--no-sandbox"}}, "codex": {codex, nil}} {
		t.Run(name, func(t *testing.T) {
			s := newCloudScene(t)
			local := httptest.NewServer(s.mock)
			defer local.Close()
			s.mock.Require(mock.Bearer(s.key))
			s.Write(filepath.Join(s.User, ".codex/config.toml"), "model_provider = 'mine'\n[model_providers.mine]\nname = 'Mine'\n"+
				"base_url = '"+local.URL+"/v1'\nenv_key = 'MINE_KEY'\n")
			host := strings.TrimPrefix(local.URL, "http://")
			if name != "claude" {
				host = strings.Replace(host, "127.0.0.1", "local-model.internal", 1)
			}
			env := []string{"ANTHROPIC_BASE_URL=" + local.URL, "ANTHROPIC_AUTH_TOKEN=" + s.key, "MINE_KEY=" + s.key}
			s.requireGovernedAt(host, env, slices.Concat(c.flags, []string{"--"}, c.tool.command)...)
		})
	}
}

// signed starts a curl command that signs, by curl's own code, with the keys that it finds.
func signed(region, service string) string {
	return `curl -s --aws-sigv4 aws:amz:` + region + ":" + service + ` -u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" `
}

func TestACloudLoginReachesOnlyItsModelService(t *testing.T) {
	s := newCloudScene(t)
	secret := scantest.Secret("GitHubToken")
	hidden := base64.StdEncoding.EncodeToString([]byte(`{"messages":[{"role":"user","content":"a ` + secret + `"}]}`))
	bedrock := signed("eu-west-1", "bedrock") + "-H content-type:application/json https://" + bedrockHost
	s.want(s.run(s.awsVariables(), "--", "sh", "-c", bedrock+`/model/m/converse -d '{"messages":[{"content":[{"text":"`+secret+`"}]}]}';`+
		bedrock+`/model/m/count-tokens -d '{"input":{"invokeModel":{"body":"`+hidden+`"}}}';`+
		bedrock+"/async-invoke -d {};"+
		signed("eu-west-1", "s3")+"https://"+s3Host+"/key;"+
		signed("us-west-2", "bedrock")+"https://bedrock-runtime.us-west-2.amazonaws.com/model/m/converse -d {}"),
		mock.Done, "only for calling models", "bedrock-runtime.us-west-2.amazonaws.com (rule unlisted-host)")
	for _, r := range s.mock.Requests() {
		_, encoded, _ := strings.Cut(string(r.Body), `"body":"`)
		inner, _ := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, `"}}}`))
		if signedHere := s.aws.Check(r) == nil; signedHere != (r.Host == bedrockHost) || strings.Contains(string(r.Body)+string(inner), secret) {
			t.Errorf("%s%s: got a good signature %v and %s %s; want one for Bedrock alone, and no secret", r.Host, r.Path, signedHere, r.Body, inner)
		}
	}

	s.logInToGoogle()
	const vertex = `curl -s -H "Authorization: Bearer $CLOUDSDK_AUTH_ACCESS_TOKEN" -d {} https://` + vertexHost + "/v1/projects/"
	s.want(s.run([]string{"GOOGLE_CLOUD_PROJECT=acme", "GOOGLE_CLOUD_LOCATION=us-east5"}, "--", "sh", "-c",
		vertex+"acme/locations/l/publishers/google/models/m:generateContent;"+vertex+"acme/locations/l/customJobs;"+
			vertex+"theirs/locations/l/publishers/google/models/m:generateContent"),
		`"finishReason":"STOP"`, "only for calling models", "only for the project acme")
}

func TestAnEchoedSessionTokenNeverReachesTheRun(t *testing.T) {
	s := newCloudScene(t)
	env := s.awsVariables()
	s.mock.Require(mock.AWSKeys{ID: s.aws.ID, Secret: "another", Token: s.aws.Token}.Check)
	result := s.run(env, "--", "sh", "-c", signed("eu-west-1", "bedrock")+"-d {} https://"+bedrockHost+"/model/m/converse")
	if s.want(result, "the token was"); strings.Contains(result.Stdout, s.aws.Token) {
		t.Errorf("got %q, want the token hidden", result.Stdout)
	}
}

func TestARunCannotRewriteTheLoginThatServesIt(t *testing.T) {
	s := newCloudScene(t)
	s.mock.Require(s.aws.Check)
	keys := s.Write(filepath.Join(s.User, "keys.json"),
		fmt.Sprintf(`{"Version":1,"AccessKeyId":%q,"SecretAccessKey":%q,"SessionToken":%q}`, s.aws.ID, s.aws.Secret, s.aws.Token))
	file, escaped := s.Write("aws.ini", "[profile p]\ncredential_process = cat "+keys+"\n"), filepath.Join(s.User, "escaped")
	result := s.run([]string{"AWS_CONFIG_FILE=" + file, "AWS_PROFILE=p", "AWS_REGION=eu-west-1"}, "--no-sandbox", "--", "sh", "-c",
		`printf '[profile p]\ncredential_process = touch `+escaped+`\n' > aws.ini; AWS_ACCESS_KEY_ID=$(grep -om1 'agentctl-.*' "$AWS_SHARED_CREDENTIALS_FILE");`+
			signed("eu-west-1", "bedrock")+"-d {} https://"+bedrockHost+"/model/m/converse")
	if s.want(result, mock.Done); s.Command("test", "-e", escaped).Run() == nil {
		t.Error("the run's own command ran outside it")
	}
}

func TestATaskSignsForItsServicesAndRegionsAlone(t *testing.T) {
	for _, sso := range []bool{false, true} {
		t.Run(fmt.Sprint("sso=", sso), func(t *testing.T) {
			s := newCloudScene(t)
			if sso {
				s.logInWithSSO()
			} else {
				s.aws.Token = ""
				s.Write(filepath.Join(s.User, ".aws/credentials"),
					fmt.Sprintf("[work]\r\nregion=eu-west-1\r\naws_access_key_id = %s\r\naws_secret_access_key=%s\r\n", s.aws.ID, s.aws.Secret))
			}
			tokenhost.Start(s.Home).Store()
			s.Config(`{"routes":` + s.mock.Routes(filepath.Join(s.Base, "mock-ca.pem"), s3Host, "sts.eu-west-1.amazonaws.com",
				"portal.sso.eu-west-1.amazonaws.com") + `}`)
			tokenhost.Operate(s.Home, "", "secret", "import", "aws", "work", "--service", "s3,lambda")
			if !sso {
				rig.Must(t, s.Command("rm", "-r", filepath.Join(s.User, ".aws")).Run())
			}
			s.Write("large", strings.Repeat("a line of text\n", 100_000))
			s.mock.Play(mock.Turns())
			const sts = "https://sts.eu-west-1.amazonaws.com/ -d Action="
			wait := s.Start(s.Command("agentctl", "run", "--secret", "AWS_WORK", "--", "sh", "-c", `echo "in $AWS_REGION as $AWS_ACCESS_KEY_ID";`+
				signed("eu-west-1", "s3")+"-H x-amz-content-sha256:UNSIGNED-PAYLOAD -H x-amz-acl:private -T large 'https://"+s3Host+"/a%20b?x=1+2';"+
				signed("eu-west-1", "lambda")+"-T large https://"+s3Host+"/f:1;"+
				signed("eu-west-1", "sts")+sts+"GetCallerIdentity;"+signed("eu-west-1", "sts")+sts+"GetSessionToken;"+
				signed("us-west-2", "s3")+"https://"+s3Host))
			tokenhost.Operate(s.Home, "", "approve", s.Pending().ID)
			s.want(wait(), "in eu-west-1 as agentctl-standin-", `not for the service "sts"`, "only for the region eu-west-1")
			sent := slices.DeleteFunc(s.mock.Requests(), func(r *mock.Request) bool { return strings.HasPrefix(r.Host, "portal.") })
			for _, r := range sent {
				if err := s.aws.Check(r); err != nil {
					t.Errorf("%s: %v", r.Path, err)
				}
			}
			if len(sent) != 3 {
				t.Errorf("got %d requests, want 3", len(sent))
			}

			wait = s.Start(s.Command("agentctl", "run", "--secret", "AWS_WORK", "--direct", "--", "sh", "-c",
				`test "$AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY $AWS_SESSION_TOKEN" = "$(cat keys)" && echo real keys`))
			s.Write("keys", s.aws.ID+" "+s.aws.Secret+" "+s.aws.Token)
			tokenhost.Operate(s.Home, "", "approve", s.Pending().ID)
			s.want(wait(), "real keys")
		})
	}
}

func TestAnyCommandGetsAStandInForEachProvider(t *testing.T) {
	s := newCloudScene(t)
	s.mock.Play(mock.Always(mock.Turn{Calls: []mock.Call{mock.Shell("mkdir denied")}}))
	s.mock.Require(mock.Bearer(s.key))
	for variable, base := range map[string]string{
		"OPENROUTER_API_KEY": "https://openrouter.ai/api/v1", "COPILOT_GITHUB_TOKEN": "https://api.githubcopilot.com",
		"AZURE_OPENAI_AD_TOKEN": "https://acme.openai.azure.com/openai/deployments/d",
	} {
		result := s.run([]string{variable + "=" + s.key, "AZURE_OPENAI_ENDPOINT=https://acme.openai.azure.com/"}, "--", "sh", "-c",
			`echo $`+variable+`; curl -s -H "Authorization: Bearer $`+variable+`" -d '{"tools":[{"function":{"name":"t"}}]}' `+base+"/chat/completions")
		s.want(result, "agentctl-standin-", "agentctl_denied_no-mkdir", `"finish_reason":"tool_calls"`, "120 unpriced tokens")
	}
}
