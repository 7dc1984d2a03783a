// Serves a stdio server over Streamable HTTP on $PORT, one process to a session.
'use strict';
const { StdioClientTransport } = require('@modelcontextprotocol/sdk/client/stdio.js');
const { StreamableHTTPServerTransport } = require('@modelcontextprotocol/sdk/server/streamableHttp.js');
const [command, ...args] = process.argv.slice(2);
const sessions = new Map();

async function open() {
  const server = new StdioClientTransport({ command, args });
  const client = new StreamableHTTPServerTransport({
    sessionIdGenerator: () => crypto.randomUUID(),
    onsessioninitialized: (id) => sessions.set(id, client),
    enableJsonResponse: true,
  });
  client.onmessage = (message) => server.send(message);
  server.onmessage = (message) => client.send(message).catch(() => {});
  await server.start();
  return client;
}

require('http').createServer(async (request, reply) => {
  const session = sessions.get(request.headers['mcp-session-id']) ?? (await open());
  // Given the body, the transport does not apply its own limit of 4 MB.
  session.handleRequest(request, reply, request.method === 'POST' ? await require('stream/consumers').json(request) : undefined);
}).listen(process.env.PORT);
