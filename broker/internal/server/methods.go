package server

// Socket is a set of the broker's sockets.
type Socket uint8

// The sockets.
const (
	Agent    Socket = 1 << iota // creates runs and asks
	Operator                    // approves and administers
	Machine                     // an enrolled machine's agent channel, over vsock
)

// need is what a connection must have shown.
type need uint8

const (
	nothing need = iota
	// rights come from the passphrase. A per-user broker that has none asks for none.
	rights
	// systemRights are needed of a system broker only. The user could stop their
	// own with a signal.
	systemRights
)

// permitted is every method, with where and in what state it may be called.
// Whatever only looks, or only takes authority away, needs nothing.
var permitted = map[string]struct {
	on    Socket
	needs need
}{
	"hello":        {Agent | Operator | Machine, nothing},
	"status":       {Agent | Operator | Machine, nothing},
	"pending.list": {Agent | Operator | Machine, nothing},
	"share.list":   {Agent | Operator | Machine, nothing},
	"pending.get":  {Agent | Operator | Machine, nothing},

	"run.create":       {Agent | Machine, nothing},
	"run.finish":       {Agent | Machine, nothing},
	"call.decide":      {Agent | Machine, nothing},
	"policy.limits":    {Agent | Machine, nothing},
	"program.decide":   {Agent | Machine, nothing},
	"write.decide":     {Agent | Machine, nothing},
	"policy.keep":      {Agent | Machine, nothing},
	"copy.decide":      {Agent | Machine, nothing},
	"run.report":       {Agent | Machine, nothing},
	"git.sign":         {Agent | Machine, nothing},
	"git.connect":      {Agent | Machine, nothing},
	"share.request":    {Agent | Machine, nothing},
	"task.request":     {Agent, nothing},
	"task.execute":     {Agent, nothing},
	"task.signal":      {Agent, nothing},
	"task.finish":      {Agent, nothing},
	"mcp.open":         {Agent | Machine, nothing},
	"mcp.pin":          {Agent | Machine, nothing},
	"mcp.decide":       {Agent | Machine, nothing},
	"mcp.cancel":       {Agent | Machine, nothing},
	"enrolment.begin":  {Agent, nothing},
	"enrolment.adopt":  {Agent, nothing}, // these two need an enrolment, which is theirs to check
	"enrolment.decide": {Agent, nothing},
	"evidence.report":  {Agent, nothing},

	"auth":            {Operator, nothing},
	"watch":           {Operator, nothing},
	"run.list":        {Operator, nothing},
	"pending.ended":   {Operator, nothing},
	"approval.list":   {Operator, nothing},
	"port.reserve":    {Operator, nothing},
	"deny":            {Operator, nothing},
	"share.remove":    {Operator, nothing},
	"revoke":          {Operator, nothing},
	"config.public":   {Operator, nothing},
	"policy.get":      {Operator, nothing},
	"audit.snapshot":  {Operator, nothing},
	"audit.read":      {Operator, nothing},
	"audit.range":     {Operator, nothing},
	"secret.list":     {Operator, nothing},
	"vault.status":    {Operator, nothing},
	"vault.lock":      {Operator, nothing},
	"sensor.status":   {Operator, nothing},
	"machine.list":    {Operator, nothing},
	"machine.remove":  {Operator, nothing},
	"enrolment.get":   {Operator, nothing},
	"enrolment.list":  {Operator, nothing},
	"evidence.status": {Operator, nothing},
	"evidence.begin":  {Operator, nothing},
	"evidence.finish": {Operator, nothing},

	"stop": {Operator, systemRights},

	"approve":           {Operator, rights},
	"share.add":         {Operator, rights},
	"machine.enroll":    {Operator, rights},
	"config.get":        {Operator, rights},
	"config.set":        {Operator, rights},
	"enrolment.confirm": {Operator, rights},
	"policy.set":        {Operator, rights},
	"audit.prune":       {Operator, rights},
	"passphrase.set":    {Operator, rights},
	"secret.set":        {Operator, rights},
	"secret.remove":     {Operator, rights},
	"vault.unlock":      {Operator, rights},
	"vault.backup":      {Operator, rights},
	"vault.restore":     {Operator, rights},
}
