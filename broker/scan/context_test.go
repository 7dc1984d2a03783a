package scan

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"agentctl/broker/scan/scantest"
)

const (
	base62      = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	punctuation = "!#$%&()*+,-./:;<=>?@[]^_{|}~"
)

func randomText(r *rand.Rand, alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(text)
}

func quoted(text string) string {
	data, _ := json.Marshal(text)
	return string(data)
}

// The frames and all other labels in these tests are model-labelled.
var assignments = []string{
	"API_KEY=§\n", "export STRIPE_SECRET='§'\n", "DB_PASSWORD=\"§\"\r\n", "MY_SERVICE_TOKEN=§ # prod\n", "ACME_KEY=§", "JWT_SECRET_PROD=§\n",
	"SECRET_KEY_BASE=§\n", "PGPASSWORD=§ psql -h db", "set APIKEY=§\r\n", "$env:API_TOKEN = \"§\"", "TOKEN ?= §\n", "ENV API_KEY §\n",
	"${API_KEY:-§}", "  client_secret: §\n", "  password: '§'\n", "  - MYSQL_ROOT_PASSWORD=§\n", "auth-token: >-\n    §\n",
	"- name: API_TOKEN\n  value: \"§\"\n", "  12\t- name: DB_PASS\n  13\t  value: §\n", `{"name": "API_KEY", "value": "§"}`,
	`{"accessToken":"§","expires":1}`, `{'apiKey': '§'}`, `"auth": "§"`, "[default]\naws_secret_access_key = §\n", "spring.datasource.password=§\n",
	"//example.com/:_authToken=§\n", `const apiKey = "§";`, "apiKey := `§`", `var clientSecret string = "§"`, `API_KEY: str = "§"`,
	`static TOKEN: &str = "§";`, `SECRET_KEY = b"§"`, `secret = []byte("§")`, "private static final String API_SECRET =\n    \"§\";",
	`'password' => '§',`, `config["api_key"] = "§"`, `os.Setenv("API_KEY", "§")`, `define('AUTH_KEY', '§');`, `#define API_KEY "§"`,
	`process.env.API_KEY || '§'`, `os.getenv("TOKEN", "§")`, `client.setPassword("§")`, `Client(api_key="§", retries=3)`, `if token == "§" {`,
	`<password>§</password>`, `<add key="ApiKey" value="§" />`, "Server=db;User Id=sa;Password=§;Encrypt=true", "GET /v1?access_token=§&page=2",
	"https://example.com/?api_key=§", "tool --api-key § --verbose", "tool --password=§", "machine example.com login ci password §\n",
	"X-Api-Key: §\r\n", `curl -H "Authorization: Bearer §" x`, "authorization: token §\n", "Authorization: §\n", "curl -u admin:§ x",
	"my API key is §.", "The password is: §", "**Token:** `§`", "level=info token=§ user=a", "DD_APP_KEY=§\n", "GITEA_PAT=§\n", "credentials = \"§\"",
	"_API_KEYS = [\"§\"]", "token: § \n", "client-key-data: §\n", "redis://:§@cache:6379/0", "mongodb+srv://app:§@c0.example.com/db?w=1",
	"jdbc:postgresql://db/app?user=a&password=§", "app:§@tcp(db:3306)/app", "Cookie: theme=dark; sessionid=§; lang=en\r\n",
	"CREATE USER app WITH PASSWORD '§';", "CREATE USER app IDENTIFIED BY '§';", "mysql -u root -p§ app", "requirepass §\n", "SIGNING_SALT=§\n",
}

func TestRandomValuesAreFoundByTheirSurroundings(t *testing.T) {
	s, r := newScanner(t, Options{}), seededRand()
	values := map[string]func() string{
		"base62/16": func() string { return randomText(r, base62, 16) },
		"base62/24": func() string { return randomText(r, base62, 24) },
		"base62/40": func() string { return randomText(r, base62, 40) },
		"hex/32":    func() string { return randomText(r, "0123456789abcdef", 32) },
		"lower/32":  func() string { return randomText(r, base62[:10]+base62[36:], 32) },
		"url64/43":  func() string { return randomText(r, base62+"-_", 43) },
		"base64/44": func() string { return randomText(r, base62+"+/", 43) + "=" },
	}
	const tries = 100
	for name, value := range values {
		total := 0
		for _, frame := range assignments {
			missed, example := 0, ""
			for range tries {
				text := strings.Replace(frame, "§", value(), 1)
				got, _ := s.Redact(text)
				inJSON, _ := s.Redact(quoted(text))
				if placeholders.ReplaceAllString(got, "§") != frame || placeholders.ReplaceAllString(inJSON, "§") != quoted(frame) {
					missed, example = missed+1, fmt.Sprintf("%q gives %q and %s", text, got, inJSON)
				}
			}
			if total += missed; missed > tries/12 {
				t.Errorf("%s: missed %d of %d: %s", name, missed, tries, example)
			}
		}
		t.Logf("%s: missed %d of %d", name, total, tries*len(assignments))
		if total*100 > tries*len(assignments) {
			t.Errorf("%s: more than 1%% missed", name)
		}
	}
}

func TestPasswordsWithPunctuationAreRedactedWhole(t *testing.T) {
	s, r := newScanner(t, Options{}), seededRand()
	for _, frame := range []string{"DB_PASSWORD=§\n", "  password: \"§\"\n", "password = '§'", `{"client_secret": "§"}`, "SECRET_KEY = '§'", "password = §\n"} {
		for _, alphabet := range []string{base62 + "!@#$%^&*", base62 + punctuation} {
			missed, example := 0, ""
			for range 500 {
				text := strings.Replace(frame, "§", randomText(r, alphabet, 20), 1)
				if got, _ := s.Redact(text); placeholders.ReplaceAllString(got, "§") != frame {
					missed, example = missed+1, fmt.Sprintf("%q gives %q", text, got)
				}
			}
			if missed > 40 {
				t.Errorf("%q: missed %d of 500: %s", frame, missed, example)
			}
		}
	}
}

func TestPasswordsThatPeopleChooseAreFound(t *testing.T) {
	s := newScanner(t, Options{})
	for _, value := range []string{"hunter" + "2024", "Summer" + "2026!", "Tr0ub4" + "dor&3", "S3cr3t" + "P@ss", "correct" + "Horse9Battery"} {
		for _, frame := range []string{"DB_PASSWORD=§\n", `password = "§"`, "  password: §\n", "postgres://app:§@db/app"} {
			if got, _ := s.Redact(strings.Replace(frame, "§", value, 1)); placeholders.ReplaceAllString(got, "§") != frame {
				t.Errorf("%s in %q gives %q", value, frame, got)
			}
		}
	}
}

func TestOrdinaryTextIsUnchanged(t *testing.T) {
	s, r := newScanner(t, Options{Personal: true}), seededRand()
	hex := func(n int) string { return randomText(r, "0123456789abcdef", n) }
	for range 50 {
		uuid := hex(8) + "-" + hex(4) + "-" + hex(4) + "-" + hex(4) + "-" + hex(12)
		digest := base64.StdEncoding.EncodeToString([]byte(randomText(r, base62, 64)))
		for _, text := range []string{
			"did:key:z6Mk" + randomText(r, base62, 44),
			`TOKEN = reply.json()["token"]`, `password = os.environ["DB_PASSWORD"]`, "token = self.oauth2Client.getAccessToken2()", "api_key=settings.OPENAI_API_KEY",
			"PASSWORD=${DB_PASSWORD}", "PASSWORD=$DB_PASSWORD_2", "token: ${{ secrets.GITHUB_TOKEN }}", "API_KEY=your-api-key-here", "API_KEY=<YOUR_API_KEY>",
			"password: '{{ vault_db_password }}'", "TOKEN=$(cat /run/secrets/token)", "password = password2", `"password": "Enter your password"`,
			"secretName: tls-cert-k8s-2024", "private_key: /etc/ssl/private/x509-v3.pem", "token_url = https://example.com/oauth2/v4/token", "PWD=/home/dev/src/k8s-app2",
			"postgres://user:password@localhost/db", "postgres://postgres:postgres@db/app", "postgres://app:${PASSWORD}@db/app", "https://example.com:8443/a@b",
			"Authorization: Bearer $TOKEN", "Authorization: Bearer YOUR_ACCESS_TOKEN", "Basic understanding of authentication", "ghp_" + strings.Repeat("x", 36),
			"sk-learn-compatible-estimator-interface", "task-" + hex(32), `"-----BEGIN PRIVATE KEY-----" + body + "-----END PRIVATE KEY-----"`,
			"commit " + hex(40), "sha256: " + hex(64), "id: " + uuid, `"key": "` + uuid + `"`, "cache_key = '" + hex(64) + "'", "Idempotency-Key: " + uuid,
			`"prompt_cache_key":"` + uuid + `"`, `"session_id":"` + uuid + `"`, `"integrity": "sha512-` + digest + `"`, `"js-tokens": "sha512-` + digest + `"`,
			"example.com/oauth2/token v1.2.3 h1:" + digest[:43] + "=", `"nextPageToken": "` + digest + `"`, "PUBLIC_KEY=" + digest, "password_hash = '" + hex(64) + "'",
			hex(64) + "  secret.key", "CACHE_KEY=" + hex(40), "tokenizer = 'cl100k_base_v2x9'", "max_tokens: 1000000000000",
			strings.Repeat("密码是一个很长的中文句子，", 40), "password: " + strings.Repeat("请输入密码", 8), strings.Repeat("token ", 12), strings.Repeat("abandon ", 12),
			"password: " + base64.StdEncoding.EncodeToString([]byte("my-example-password")), "tokens = JSON.parse(data);\n",
			"secret=" + strings.Repeat("secret", 12), "ts=1736000000000 pi=3.1415926535897931 tel 555-867-5309",
		} {
			for _, text := range []string{text, quoted(text)} {
				if got, findings := s.Redact(text); got != text {
					t.Fatalf("%s gives %s: %v", text, got, findings)
				}
			}
		}
	}
}

func TestPrivateKeysAreFoundHoweverTheyAreShown(t *testing.T) {
	s, r := newScanner(t, Options{}), seededRand()
	for range 100 {
		key := scantest.All(r)[0].Secret
		lines := strings.Split(key, "\n")
		each := func(format string, lines []string) (text string) {
			for i, line := range lines {
				text += strings.NewReplacer("N", fmt.Sprint(995+i), "§", line).Replace(format)
			}
			return text
		}
		bare := []string{lines[0]}
		for range len(lines) - 2 {
			bare = append(bare, "<PrivateKey>")
		}
		bare = append(bare, lines[len(lines)-1])
		cases := map[string]string{
			key + "\n":                             "<PrivateKey>\n",
			each("§\r\n", lines):                   "<PrivateKey>\r\n",
			each("    §\n", lines):                 "    <PrivateKey>\n",
			each("§ ", lines):                      "<PrivateKey> ",
			quoted(key + "\n"):                     `"<PrivateKey>\n"`,
			quoted(quoted(key)):                    `"\"<PrivateKey>\""`,
			each("§\n", lines[:5]) + "the end":     "<PrivateKey>\nthe end",
			each("§\n", lines[:3]) + lines[3][:30]: "<PrivateKey>",
			each("§\n", lines[4:]):                 each("§\n", bare[4:]),
			each("  N\t§\n", lines[:4]):            each("  N\t§\n", bare[:4]),
			lines[0] + "\nProc-Type: 4,ENCRYPTED\n\n" + each("§\n", lines[1:]): lines[0] + "\nProc-Type: 4,ENCRYPTED\n\n" + each("§\n", bare[1:]),
		}
		for _, format := range []string{"  N\t§\n", "  N→§\n", "N: §\n", "deploy/certs/server.pem:N:§\n", "+§\n", "-§\n", "# §\n", "\t\"§\\n\" +\n", "N | §\n"} {
			cases[each(format, lines)] = each(format, bare)
			cases[quoted(each(format, lines))] = quoted(each(format, bare))
		}
		for text, want := range cases {
			want = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(want)
			if got, _ := s.Redact(text); shape(got) != want {
				t.Fatalf("%s\ngives\n%s\nwant\n%s", text, shape(got), want)
			}
		}
	}
}

// card completes digits with Luhn's check digit.
func card(digits string) string {
	for last := '0'; ; last++ {
		if isCard(digits + string(last)) {
			return digits + string(last)
		}
	}
}

func TestPersonalDataIsRedactedOnlyWhenAskedFor(t *testing.T) {
	r := seededRand()
	visa, amex := card("4"+randomText(r, base62[:10], 14)), card("37"+randomText(r, base62[:10], 12))
	spaced := visa[:4] + " " + visa[4:8] + " " + visa[8:12] + " " + visa[12:]
	wrong := visa[:15] + string('0'+(visa[15]-'0'+1)%10)
	ssn := "536-" + randomText(r, "123456789", 2) + "-" + randomText(r, "123456789", 4)
	text := fmt.Sprintf("%s, %s 12/29\n%s %s %s 0.%s 000-12-3456 ann@example.com git@example.com lib@1.2.3", visa, spaced, amex, ssn, wrong, visa)
	personal := strings.NewReplacer(visa+",", "<CreditCard>,", spaced, "<CreditCard>", amex, "<CreditCard>", ssn, "<SSN>").Replace(text)
	for want, o := range map[string]Options{text: {}, personal: {Personal: true}, strings.Replace(text, "ann@example.com", "<Email>", 1): {Emails: true}} {
		for offset := range 12 {
			indent := strings.Repeat(" ", offset)
			if got, _ := newScanner(t, o).Redact(indent + text); shape(got) != indent+want {
				t.Errorf("with %+v:\n got %s\nwant %s", o, shape(got), want)
			}
		}
	}
}
