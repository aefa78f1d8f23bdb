# Serves the app with WEBrick, which is pure Ruby and so runs on every version.
require "rack"
require "rack/handler/webrick"
require_relative "app"

Rack::Handler::WEBrick.run(
  App.new,
  Host: "127.0.0.1", Port: Integer(ENV.fetch("PORT")), AccessLog: [], DoNotReverseLookup: true,
  Logger: WEBrick::Log.new($stderr, WEBrick::Log::WARN),
  # WEBrick writes headers and body apart, which otherwise stalls 40 ms on a kept-alive socket.
  AcceptCallback: ->(socket) { socket.setsockopt(Socket::IPPROTO_TCP, Socket::TCP_NODELAY, 1) }
)
