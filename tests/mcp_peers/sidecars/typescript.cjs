// Drives both TypeScript SDKs, for clients.py.
const { createServer } = require("node:net");
const { createInterface } = require("node:readline");

const IDENTITY = { name: "tests", version: "1.0.0" };

const SDKS = {
  "typescript-1"(capabilities) {
    const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
    const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
    const types = require("@modelcontextprotocol/sdk/types.js");
    const client = new Client(IDENTITY, { capabilities });
    return {
      client,
      Transport: StreamableHTTPClientTransport,
      logging: types.LoggingMessageNotificationSchema,
      elicitation: types.ElicitRequestSchema,
      listTools: (options) => client.listTools(undefined, options),
      callTool: (params, options) => client.callTool(params, undefined, options),
    };
  },
  "typescript-2"(capabilities, level) {
    const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
    const client = new Client(IDENTITY, { capabilities, versionNegotiation: { mode: "auto" } });
    const logLevel = () =>
      level && client.getProtocolEra() === "modern" ? { "io.modelcontextprotocol/logLevel": level } : {};
    return {
      client,
      Transport: StreamableHTTPClientTransport,
      logging: "notifications/message",
      elicitation: "elicitation/create",
      listTools: (options) => client.listTools(undefined, { ...options, cacheMode: "refresh" }),
      callTool: (params, options) => client.callTool({ ...params, _meta: logLevel() }, options),
    };
  },
};

// `code` holds a JSON-RPC code, an HTTP status or a word, by the kind of error.
function described(error) {
  const isStatus = error.code >= 100 && error.code < 600;
  return {
    message: `${error.name}: ${error.message}`,
    code: Number.isInteger(error.code) && !isStatus ? error.code : undefined,
    data: error.data,
    status: isStatus ? error.code : error.data?.status,
  };
}

function drive(socket) {
  const send = (message) => socket.writable && socket.write(`${JSON.stringify(message)}\n`);
  const running = new Map();
  let sdk, transport;

  const actions = {
    async connect({ client, url, token, answer, level }) {
      sdk = SDKS[client](answer ? { elicitation: { form: {}, url: {} } } : {}, level);
      sdk.client.setNotificationHandler(sdk.logging, ({ params }) => send({ event: "logs", params }));
      if (answer) {
        sdk.client.setRequestHandler(sdk.elicitation, ({ params }) => {
          send({ event: "elicitations", params });
          return params.mode === "url" ? { action: answer.action } : answer;
        });
      }
      const headers = token ? { Authorization: `Bearer ${token}` } : {};
      transport = new sdk.Transport(new URL(url), { requestInit: { headers } });
      await sdk.client.connect(transport);
      return { version: transport.protocolVersion, capabilities: sdk.client.getServerCapabilities() };
    },
    list_tools: (_, signal) => sdk.listTools({ signal }),
    call: (call, signal) => sdk.callTool(call, { signal, onprogress: (params) => send({ event: "progress", params }) }),
    read_resource: (params, signal) => sdk.client.readResource(params, { signal }),
    get_prompt: (params, signal) => sdk.client.getPrompt(params, { signal }),
    set_log_level: ({ level }) => sdk.client.setLoggingLevel(level),
  };

  async function obey(order) {
    if ("cancel" in order) return running.get(order.cancel).abort();
    running.set(order.id, new AbortController());
    try {
      send({ id: order.id, result: await actions[order.do](order.with, running.get(order.id).signal) });
    } catch (error) {
      send({ id: order.id, error: described(error) });
    }
  }

  async function leave() {
    // The server may be gone by now, or the credential revoked.
    await transport?.terminateSession().catch(console.error);
    await sdk?.client.close();
    socket.end();
  }

  createInterface({ input: socket })
    .on("line", (line) => obey(JSON.parse(line)))
    .on("error", console.error)
    .on("close", leave);
}

const server = createServer({ allowHalfOpen: true, noDelay: true }, drive);
server.listen(0, "127.0.0.1", () => console.log(`Listening at 127.0.0.1:${server.address().port}`));
process.stdin.on("end", () => process.exit()).resume(); // it ends with the tests, however they end
