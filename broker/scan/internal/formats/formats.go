// Package formats is the table of credentials that can be told by their form alone.
package formats

// A Format is one shape of credential: Lead, then one of Marks, then Body.
//
// Lead and Body are regular expressions made only of literals and repeated
// classes. They are matched without backtracking, so a repeated class must not
// include the character that follows it.
type Format struct {
	Kind string
	// Marks are literals of at least three bytes, separated by spaces.
	Marks string
	Body  string
	// Lead is one repeated class, for the formats whose mark is not at the start.
	Lead  string
	Flags Flags
}

// Flags adjust how a Format matches.
type Flags uint8

// The flags.
const (
	// Random is for a mark that also starts ordinary names: the rest must not read as words.
	Random Flags = 1 << iota
	// Label is for a mark that is not part of the secret, and stays in the text.
	Label
)

const (
	digit  = `[0-9]`
	hex    = `[0-9a-fA-F]`
	lower  = `[0-9a-z]`
	upper  = `[0-9A-Z]`
	alnum  = `[0-9A-Za-z]`
	word   = `[0-9A-Za-z_]`
	dashed = `[0-9A-Za-z-]`
	url64  = `[0-9A-Za-z_-]`
	std64  = `[0-9A-Za-z+/]`
	any64  = `[0-9A-Za-z+/_-]`
	dotted = `[0-9A-Za-z_.-]`
	path   = `[0-9A-Za-z_/-]`
	pad    = `={0,2}`
	uuid   = hex + `{8}-` + hex + `{4}-` + hex + `{4}-` + hex + `{4}-` + hex + `{12}`
)

// All lists the formats. Where two match the same text, the earlier names it.
// Lengths are wider than today's tokens, since vendors lengthen them unannounced.
var All = []Format{
	// AI providers.
	{Kind: "AnthropicKey", Marks: "sk-ant-", Body: url64 + `{20,300}`, Flags: Random},
	{Kind: "OpenRouterKey", Marks: "sk-or-v1-", Body: alnum + `{32,128}`},
	{Kind: "LangfuseKey", Marks: "sk-lf-", Body: uuid},
	{Kind: "OpenAIKey", Marks: "sk-proj- sk-svcacct- sk-admin- sk-None- sk-service-", Body: url64 + `{20,300}`,
		Flags: Random},
	{Kind: "OpenAIKey", Marks: "sk-", Body: alnum + `{40,200}`},
	{Kind: "DeepSeekKey", Marks: "sk-", Body: hex + `{32}`},
	{Kind: "GoogleAPIKey", Marks: "AIza", Body: url64 + `{30,60}`},
	{Kind: "GoogleAPIKey", Marks: "AQ.Ab8", Body: url64 + `{30,120}`},
	{Kind: "HuggingFaceToken", Marks: "hf_ api_org_", Body: alnum + `{30,64}`, Flags: Random},
	{Kind: "GroqKey", Marks: "gsk_", Body: alnum + `{40,80}`},
	{Kind: "XAIKey", Marks: "xai-", Body: alnum + `{40,120}`},
	{Kind: "PerplexityKey", Marks: "pplx-", Body: alnum + `{40,80}`},
	{Kind: "ReplicateToken", Marks: "r8_", Body: url64 + `{35,45}`, Flags: Random},
	{Kind: "CerebrasKey", Marks: "csk-", Body: alnum + `{40,64}`},
	{Kind: "FireworksKey", Marks: "fw_", Body: alnum + `{22,48}`, Flags: Random},
	{Kind: "TogetherKey", Marks: "tgp_v1_", Body: url64 + `{40,64}`},
	{Kind: "NvidiaKey", Marks: "nvapi-", Body: url64 + `{50,100}`},
	{Kind: "PineconeKey", Marks: "pcsk_", Body: word + `{50,120}`},
	{Kind: "LangSmithKey", Marks: "lsv2_pt_ lsv2_sk_", Body: word + `{32,64}`},
	{Kind: "AnyscaleKey", Marks: "esecret_", Body: alnum + `{20,64}`},
	{Kind: "TavilyKey", Marks: "tvly-", Body: dashed + `{28,80}`, Flags: Random},
	{Kind: "JinaKey", Marks: "jina_", Body: url64 + `{56,72}`, Flags: Random},
	{Kind: "WandbKey", Marks: "wandb_v1_", Body: word + `{60,100}`},
	{Kind: "ElevenLabsKey", Marks: "sk_", Body: hex + `{48}`},
	{Kind: "BedrockKey", Marks: "ABSK", Body: std64 + `{100,300}` + pad},
	{Kind: "BedrockKey", Marks: "bedrock-api-key-", Body: std64 + `{40,4000}` + pad},

	// Clouds and hosting.
	{Kind: "AWSAccessKey", Marks: "AKIA ASIA ABIA ACCA", Body: upper + `{16}`},
	{Kind: "AWSSessionToken", Marks: "IQoJb3JpZ2lu FwoGZXIvYXdz FQoGZXIvYXdz", Body: std64 + `{100,4000}` + pad},
	{Kind: "AmazonMWSToken", Marks: "amzn.mws.", Body: uuid},
	{Kind: "GoogleOAuthSecret", Marks: "GOCSPX-", Body: url64 + `{24,40}`},
	{Kind: "GoogleOAuthToken", Marks: "ya29.", Body: dotted + `{30,2048}`, Flags: Random},
	{Kind: "GoogleRefreshToken", Marks: "1//0", Body: url64 + `{40,200}`, Flags: Random},
	{Kind: "FirebaseServerKey", Lead: url64 + `{11}`, Marks: ":APA91b", Body: url64 + `{120,200}`},
	{Kind: "AzureStorageKey", Marks: "AccountKey= SharedAccessKey=", Body: std64 + `{40,90}` + pad, Flags: Label},
	{Kind: "AzureSASToken", Marks: "sig=", Body: `[0-9A-Za-z%+/]{43,120}` + pad, Flags: Label | Random},
	{Kind: "AzureClientSecret", Lead: `[0-9A-Za-z_.~-]{3}`, Marks: "7Q~ 8Q~", Body: `[0-9A-Za-z_.~-]{31,34}`},
	{Kind: "AzureKey", Lead: alnum + `{52}`, Marks: "JQQJ99", Body: alnum + `{26,30}` + pad},
	{Kind: "AlibabaAccessKey", Marks: "LTAI", Body: alnum + `{12,26}`, Flags: Random},
	{Kind: "TencentSecretID", Marks: "AKID", Body: alnum + `{32}`},
	{Kind: "YandexCloudKey", Marks: "AQVN", Body: url64 + `{35,38}`},
	{Kind: "DigitalOceanToken", Marks: "dop_v1_ doo_v1_ dor_v1_", Body: alnum + `{64}`},
	{Kind: "CloudflareToken", Marks: "cfk_ cfut_ cfat_", Body: alnum + `{40,64}`},
	{Kind: "CloudflareOriginKey", Marks: "v1.0-", Body: hex + `{24}-` + hex + `{146}`},
	{Kind: "HerokuKey", Marks: "HRKU-", Body: url64 + `{36,80}`},
	{Kind: "FlyToken", Marks: "fo1_", Body: url64 + `{43}`},
	{Kind: "FlyToken", Marks: "fm1a_ fm1r_ fm2_", Body: any64 + `{100,4000}` + pad},
	{Kind: "NetlifyToken", Marks: "nfp_ nfc_ nfo_ nfu_ nfb_", Body: alnum + `{36,48}`},
	{Kind: "VercelToken", Marks: "vcp_ vci_ vca_ vcr_ vck_", Body: alnum + `{24,80}`, Flags: Random},
	{Kind: "VercelToken", Marks: "vercel_blob_rw_", Body: word + `{30,80}`, Flags: Random},
	{Kind: "RenderKey", Marks: "rnd_", Body: alnum + `{24,40}`, Flags: Random},
	{Kind: "ScalingoToken", Marks: "tk-us-", Body: url64 + `{48}`},
	{Kind: "TailscaleKey", Marks: "tskey-", Body: dashed + `{24,100}`, Flags: Random},
	{Kind: "OpenShiftToken", Marks: "sha256~", Body: url64 + `{43}`},
	{Kind: "TerraformToken", Lead: alnum + `{14}`, Marks: ".atlasv1.", Body: url64 + `{60,90}`},
	{Kind: "PulumiToken", Marks: "pul-", Body: hex + `{40}`},

	// Secret stores and keys.
	{Kind: "VaultToken", Marks: "hvs. hvb. hvr.", Body: url64 + `{24,500}`, Flags: Random},
	{Kind: "DopplerToken", Marks: "dp.pt. dp.st. dp.sa. dp.ct. dp.scim. dp.audit. dp.said.", Body: dotted + `{40,100}`,
		Flags: Random},
	{Kind: "OnePasswordToken", Marks: "ops_eyJ", Body: any64 + `{100,4000}` + pad},
	{Kind: "AgeSecretKey", Marks: "AGE-SECRET-KEY-1 AGE-SECRET-KEY-PQ-1", Body: upper + `{58}`},
	// A PEM private key in base64, as Kubernetes and CI settings hold it.
	{Kind: "PrivateKey", Body: std64 + `{100,30000}` + pad,
		Marks: "LS0tLS1CRUdJTiBQUklWQVRF LS0tLS1CRUdJTiBSU0EgUFJJVkFU " +
			"LS0tLS1CRUdJTiBFQyBQUklWQVRF LS0tLS1CRUdJTiBPUEVOU1NIIFBS"},
	{Kind: "JWT", Marks: "eyJ eyAi ewog", Body: url64 + `{10,4000}` + pad + `\.` + url64 + `{0,24000}` + pad + `\.` +
		dotted + `{16,8000}` + pad},

	// Code hosts and CI.
	{Kind: "GitHubToken", Marks: "ghp_ gho_ ghu_ ghs_ ghr_", Body: alnum + `{30,255}`},
	{Kind: "GitHubToken", Marks: "ghs_", Body: digit + `{1,12}_eyJ` + dotted + `{40,2000}`},
	{Kind: "GitHubToken", Marks: "github_pat_", Body: word + `{40,255}`},
	{Kind: "GitLabToken", Marks: gitlab, Body: url64 + `{20,300}`, Flags: Random},
	{Kind: "GitLabToken", Marks: gitlab, Body: url64 + `{20,300}\.` + lower + `{2,9}`, Flags: Random},
	{Kind: "GitLabToken", Marks: gitlab, Body: url64 + `{20,300}\.` + lower + `{2}\.` + lower + `{9}`, Flags: Random},
	{Kind: "BitbucketToken", Marks: "ATBB", Body: alnum + `{28,40}`, Flags: Random},
	{Kind: "BitbucketToken", Marks: "BBDC-", Body: any64 + `{40,60}`},
	{Kind: "AtlassianToken", Marks: "ATATT3 ATCTT3", Body: `[0-9A-Za-z_=-]{100,300}`},
	{Kind: "SourcegraphToken", Marks: "sgp_", Body: word + `{40,64}`, Flags: Random},
	{Kind: "CircleCIToken", Marks: "CCIPAT_ CCIPRJ_", Body: word + `{40,80}`},
	{Kind: "BuildkiteToken", Marks: "bkua_ bkaa_ bkct_", Body: dotted + `{40,120}`, Flags: Random},
	{Kind: "SonarToken", Marks: "squ_ sqp_ sqa_", Body: hex + `{40}`},
	{Kind: "HarnessToken", Marks: "pat. sat.", Body: url64 + `{22}\.` + hex + `{24}\.` + alnum + `{20}`},

	// Package registries.
	{Kind: "NpmToken", Marks: "npm_", Body: alnum + `{36,64}`},
	{Kind: "PyPIToken", Marks: "pypi-Ag", Body: url64 + `{50,1000}`},
	{Kind: "RubyGemsKey", Marks: "rubygems_", Body: hex + `{48}`},
	{Kind: "NuGetKey", Marks: "oy2", Body: lower + `{43}`},
	{Kind: "CratesToken", Marks: "cio", Body: alnum + `{32}`, Flags: Random},
	{Kind: "DockerToken", Marks: "dckr_pat_ dckr_oat_", Body: url64 + `{24,64}`},
	{Kind: "ClojarsToken", Marks: "CLOJARS_", Body: alnum + `{60}`},
	{Kind: "ArtifactoryToken", Marks: "AKCp", Body: alnum + `{69}`},
	{Kind: "ArtifactoryToken", Marks: "cmVmdGtu", Body: alnum + `{56}`},

	// Payments and shops.
	{Kind: "StripeKey", Marks: "sk_live_ sk_test_ rk_live_ rk_test_ sk_prod_ sk_org_", Body: alnum + `{16,250}`},
	{Kind: "WebhookSecret", Marks: "whsec_", Body: std64 + `{24,100}` + pad},
	{Kind: "SquareToken", Marks: "sq0atp- sq0csp- sq0csb-", Body: url64 + `{22,60}`},
	{Kind: "SquareToken", Marks: "EAAA", Body: url64 + `{60}`, Flags: Random},
	{Kind: "BraintreeToken", Marks: "access_token$production$ access_token$sandbox$",
		Body: lower + `{16}\$` + hex + `{32}`},
	{Kind: "PlaidToken", Marks: "access-production- access-development- access-sandbox-", Body: uuid},
	{Kind: "PaddleKey", Marks: "pdl_live_apikey_ pdl_sdbx_apikey_", Body: word + `{40,70}`},
	{Kind: "RazorpayKey", Marks: "rzp_live_ rzp_test_", Body: alnum + `{14,24}`},
	{Kind: "FlutterwaveKey", Marks: "FLWSECK- FLWSECK_TEST-", Body: alnum + `{32}-X`},
	{Kind: "ShopifyToken", Marks: "shpat_ shpca_ shppa_ shpss_", Body: alnum + `{32,40}`},
	{Kind: "ShippoToken", Marks: "shippo_live_ shippo_test_", Body: hex + `{40}`},
	{Kind: "EasyPostKey", Marks: "EZAK EZTK", Body: alnum + `{54}`},
	{Kind: "DuffelToken", Marks: "duffel_live_ duffel_test_", Body: url64 + `{43}`},

	// Chat and mail.
	{Kind: "SlackToken", Marks: "xoxb- xoxp- xoxa- xoxr- xoxs- xoxo- xoxc- xoxe- xapp- xwfp- xoxe.xoxb- xoxe.xoxp-",
		Body: dashed + `{20,300}`, Flags: Random},
	{Kind: "SlackToken", Marks: "xoxd-", Body: `[0-9A-Za-z%+/]{40,400}` + pad},
	{Kind: "SlackWebhook", Marks: "hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/",
		Body: path + `{36,120}`, Flags: Label | Random},
	{Kind: "DiscordWebhook", Marks: "discord.com/api/webhooks/ discordapp.com/api/webhooks/",
		Body: digit + `{16,20}/` + url64 + `{60,80}`, Flags: Label},
	{Kind: "DiscordToken", Marks: "MTA MTE MTI MTM MTQ MTU Njk NzA Nzk ODA OTA",
		Body: alnum + `{20,24}\.` + url64 + `{6}\.` + url64 + `{27,40}`},
	{Kind: "TeamsWebhook", Marks: "office.com/webhookb2/", Body: `[0-9A-Za-z@_/-]{100,300}`, Flags: Label},
	{Kind: "TelegramToken", Lead: digit + `{6,12}`, Marks: ":AA", Body: url64 + `{32,34}`},
	{Kind: "TwilioKey", Marks: "SK0 SK1 SK2 SK3 SK4 SK5 SK6 SK7 SK8 SK9 SKa SKb SKc SKd SKe SKf", Body: hex + `{31}`},
	{Kind: "SendGridKey", Marks: "SG.", Body: url64 + `{20,24}\.` + url64 + `{39,50}`},
	{Kind: "MailgunKey", Marks: "key-", Body: lower + `{32}`, Flags: Random},
	{Kind: "MailchimpKey", Lead: hex + `{32}`, Marks: "-us", Body: digit + `{1,2}`},
	{Kind: "BrevoKey", Marks: "xkeysib- xsmtpsib-", Body: hex + `{64}-` + alnum + `{16}`},
	{Kind: "ResendKey", Marks: "re_", Body: alnum + `{8}_` + alnum + `{24}`, Flags: Random},
	{Kind: "MailerSendToken", Marks: "mlsn.", Body: hex + `{64}`},
	{Kind: "FacebookToken", Marks: "EAA", Body: `[B-Za-z]` + alnum + `{90,400}`, Flags: Random},

	// Databases and data.
	{Kind: "SupabaseKey", Marks: "sbp_ sbp_v0_ sbp_oauth_", Body: alnum + `{40}`},
	{Kind: "SupabaseKey", Marks: "sb_secret_", Body: url64 + `{24,64}`, Flags: Random},
	{Kind: "PlanetScaleToken", Marks: "pscale_tkn_ pscale_pw_ pscale_oauth_", Body: dotted + `{32,64}`},
	{Kind: "NeonKey", Marks: "napi_", Body: lower + `{60,70}`},
	{Kind: "NeonPassword", Marks: "npg_", Body: alnum + `{12,16}`, Flags: Random},
	{Kind: "AivenPassword", Marks: "AVNS_", Body: url64 + `{16,32}`, Flags: Random},
	{Kind: "MongoDBAtlasSecret", Marks: "mdb_sa_sk_", Body: url64 + `{32,64}`},
	{Kind: "DatabricksToken", Marks: "dapi", Body: hex + `{32}`},
	{Kind: "DatabricksToken", Marks: "dapi", Body: hex + `{32}-` + digit},
	{Kind: "PrefectKey", Marks: "pnu_ pnb_", Body: alnum + `{36}`},

	// Monitoring and other services.
	{Kind: "EndpointKey", Marks: "infura.io/v3/ infura.io/ws/v3/ alchemy.com/v2/ alchemyapi.io/v2/ quiknode.pro/ " +
		"hc-ping.com/", Body: url64 + `{20,64}`, Flags: Label | Random},
	{Kind: "SentryToken", Marks: "sntryu_ sntrya_ sntryi_", Body: hex + `{64}`},
	{Kind: "SentryToken", Marks: "sntrys_", Body: `[0-9A-Za-z+/=_]{60,500}`},
	{Kind: "GrafanaToken", Marks: "glsa_", Body: alnum + `{32}_` + hex + `{8}`},
	{Kind: "GrafanaToken", Marks: "glc_ eyJrIjoi", Body: std64 + `{32,400}` + pad, Flags: Random},
	{Kind: "NewRelicKey", Marks: "NRAK- NRAA- NRII- NRIQ-", Body: url64 + `{25,40}`},
	{Kind: "DynatraceToken", Marks: "dt0c01. dt0s01. dt0s02. dt0s16.", Body: alnum + `{8,24}\.` + alnum + `{64}`},
	{Kind: "PostHogKey", Marks: "phx_ phs_", Body: alnum + `{40,64}`},
	{Kind: "LaunchDarklyKey", Marks: "sdk- api-", Body: uuid},
	{Kind: "LinearKey", Marks: "lin_api_ lin_oauth_", Body: alnum + `{32,64}`},
	{Kind: "NotionToken", Marks: "ntn_ secret_", Body: alnum + `{40,50}`, Flags: Random},
	{Kind: "AirtableToken", Marks: "pat", Body: alnum + `{14}\.` + hex + `{64}`},
	{Kind: "HubSpotToken", Marks: "pat-na1- pat-na2- pat-eu1-", Body: uuid},
	{Kind: "FigmaToken", Marks: "figd_ figu_ figo_", Body: url64 + `{38,60}`},
	{Kind: "PostmanKey", Marks: "PMAK-", Body: hex + `{24}-` + hex + `{34}`},
	{Kind: "DropboxToken", Marks: "sl.", Body: dotted + `{130,2000}`, Flags: Random},
	{Kind: "ContentfulToken", Marks: "CFPAT-", Body: url64 + `{40,64}`},
	{Kind: "TypeformToken", Marks: "tfp_", Body: word + `{40,70}`, Flags: Random},
	{Kind: "MapboxToken", Marks: "sk.eyJ", Body: url64 + `{20,400}\.` + url64 + `{20,24}`},
	{Kind: "ReadMeKey", Marks: "rdme_", Body: lower + `{70}`},
	{Kind: "ApifyToken", Marks: "apify_api_", Body: alnum + `{36}`},
	{Kind: "AdobeSecret", Marks: "p8e-", Body: url64 + `{32}`},
	{Kind: "FrameIOToken", Marks: "fio-u-", Body: url64 + `{64}`},

	// What many gateways and services hand out, in the manner of OpenAI and Stripe.
	{Kind: "APIKey", Marks: "sk- sk_", Body: url64 + `{22,300}`, Flags: Random},
}

const gitlab = "glpat- gldt- glrt- glrtr- glcbt- glptt- glft- glimt- glagent- gloas- glsoat- glffct- glwt- GR1348941"
