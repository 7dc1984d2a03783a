// Sends Node's built-in fetch through the proxy, on versions that ignore NODE_USE_ENV_PROXY.
'use strict';

// Some versions that heed the variable warn of it in every process, once this file has run.
const emit = process.emit;
process.emit = function (name, warning) {
  return name === 'warning' && warning && warning.code === 'UNDICI-EHPA' ? false : emit.apply(this, arguments);
};

const builtIn = globalThis.fetch;
if (builtIn && !process.versions.bun && !process.allowedNodeEnvironmentFlags.has('--use-env-proxy')) {
  const dispatcher = Symbol.for('undici.globalDispatcher.1');
  const local = (process.env.NO_PROXY || '').split(',');

  const connect = ({ hostname, port, protocol, servername }, done) => {
    const secure = protocol === 'https:';
    port = Number(port) || (secure ? 443 : 80);
    const finish = (socket) => {
      if (!secure) return done(null, socket);
      const name = servername || (require('net').isIP(hostname) ? undefined : hostname);
      const tls = require('tls').connect({ socket, host: hostname, servername: name, ALPNProtocols: ['http/1.1'] });
      tls.once('error', done).once('secureConnect', () => done(null, tls.off('error', done)));
    };
    if (local.includes(hostname) || !process.env.HTTPS_PROXY) {
      const socket = require('net').connect(port, hostname).once('error', done);
      return socket.once('connect', () => finish(socket.off('error', done)));
    }
    const proxy = new URL(process.env.HTTPS_PROXY);
    const path = `${hostname.includes(':') ? `[${hostname}]` : hostname}:${port}`;
    const login = Buffer.from(`${proxy.username}:${proxy.password}`).toString('base64');
    require('http')
      .request({ host: proxy.hostname, port: proxy.port, method: 'CONNECT', path, headers: { host: path, 'proxy-authorization': `Basic ${login}` } })
      .once('error', done)
      .once('connect', (reply, socket, text) => {
        if (reply.statusCode === 200) return finish(socket);
        socket.destroy();
        done(new Error(`the proxy refused ${path} (${reply.statusCode}): ${text}`.trim()));
      })
      .end();
  };

  // Loading the HTTP client takes time, so it waits for the first call. A program
  // that has chosen its own dispatcher by then keeps it.
  let ready = false;
  globalThis.fetch = function fetch(...args) {
    if (!ready) {
      ready = true;
      new Headers();
      const Agent = globalThis[dispatcher].constructor;
      if (/^_?Agent$/.test(Agent.name)) globalThis[dispatcher] = new Agent({ connect });
    }
    return builtIn(...args);
  };
}
