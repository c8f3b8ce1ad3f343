"""A chat client's side of MCP Apps: the board in a sandboxed frame, its tool calls passed on to a server."""

HOST_POLICY = "default-src 'none'; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'; img-src data:"

HOST = """([html, result, policy]) => {
  const frame = document.createElement("iframe");
  Object.assign(frame, { sandbox: "allow-scripts", csp: policy, srcdoc: html, style: "width: 100%; border: 0" });
  const send = (message) => frame.contentWindow.postMessage({ jsonrpc: "2.0", ...message }, "*");
  const handlers = {
    "ui/initialize": ({ protocolVersion }) => ({
      protocolVersion,
      hostInfo: { name: "test", version: "1" },
      hostCapabilities: { serverTools: {}, openLinks: {} },
      hostContext: {},
    }),
    "ui/notifications/initialized": () => send({ method: "ui/notifications/tool-result", params: result }),
    "ui/notifications/size-changed": ({ height }) => (frame.height = height),
    "ui/open-link": ({ url }) => ((window.opened = url), {}),
    "tools/call": (params) => callTool(params.name, params.arguments),
  };
  addEventListener("message", async ({ data: { id, method, params } }) => {
    const result = await handlers[method](params);
    if (id !== undefined) send({ id, result });
  });
  document.body.append(frame);
}"""


async def show_board(visitor, html, result, call_tool):
    """Gives the host's page and the board in it, once the host has been handed a tool's `result`."""
    page = await visitor.context.new_page()
    await page.expose_function("callTool", call_tool)
    await page.evaluate(HOST, [html, result, HOST_POLICY])
    return page, page.frame_locator("iframe")
