// The official SDK's client. It takes a plan, makes each of its requests, and prints
// a line for each answer, and for each thing that the server asked meanwhile.
'use strict';
const sdk = (name) => require(`@modelcontextprotocol/sdk/${name}.js`);
const { Client } = sdk('client/index');
const types = sdk('types');
const plan = JSON.parse(require('fs').readFileSync(process.argv[2]));
const print = (value) => console.log(JSON.stringify(value));

function transport([command, ...args]) {
  if (command.endsWith('/sse')) return new (sdk('client/sse').SSEClientTransport)(new URL(command));
  if (command.startsWith('http')) return new (sdk('client/streamableHttp').StreamableHTTPClientTransport)(new URL(command));
  return new (sdk('client/stdio').StdioClientTransport)({ command, args, env: process.env });
}

async function main() {
  const client = new Client({ name: 'test', version: '1' }, { capabilities: { sampling: {}, elicitation: {} } });
  client.setRequestHandler(types.CreateMessageRequestSchema, (request) => {
    print({ asked: request });
    return { model: 'm', role: 'assistant', content: { type: 'text', text: 'a sample' } };
  });
  client.setRequestHandler(types.ElicitRequestSchema, (request) => {
    print({ asked: request });
    return { action: 'accept', content: { name: 'a name' } };
  });
  await client.connect(transport(plan.server));
  for (const request of plan.requests) {
    // The last step's progress races with its result.
    const onprogress = (progress) => progress.progress < progress.total && print({ progress });
    print(await client.request(request, types.ResultSchema, { onprogress }).catch((error) => ({ error: error.message })));
  }
  await client.close();
}
main();
