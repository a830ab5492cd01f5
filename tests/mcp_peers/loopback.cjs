// server-everything has no option for its address, and would listen on every interface.
const { Server } = require("node:net");

const listen = Server.prototype.listen;
Server.prototype.listen = function (_port, whenListening) {
  this.once("listening", () => console.log(`Listening at 127.0.0.1:${this.address().port}`));
  return listen.call(this, 0, "127.0.0.1", whenListening);
};
