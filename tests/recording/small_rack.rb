# A server with as much of Rack and Active Record as the probe meets. It serves ./app.rb.
require "socket"
module Rack
  class Builder
    def initialize(app); @app = app; end
    def to_app; @app; end
  end
end
module ActiveRecord; end
module ActiveSupport
  module Notifications
    Event = Struct.new(:payload, :duration)
    def self.monotonic_subscribe; end
    def self.subscribe(_, &block); @block = block; end
    def self.query(sql); sleep 0.0005; @block&.call(Event.new({ sql: sql }, 0.5)); end
  end
end
SQL = ActiveSupport::Notifications
require "./app"

app = Rack::Builder.new(APP).to_app
server = TCPServer.new("127.0.0.1", Integer(ENV["PORT"]))
loop do
  Thread.new(server.accept) do |client|
    while (head = client.gets("\r\n\r\n"))
      first, *lines = head.lines(chomp: true)
      env = lines.grep(/: /).to_h { |line| line.split(": ", 2).then { |k, v| ["HTTP_#{k.upcase.tr("-", "_")}", v] } }
      status, headers, body = app.call(env.merge("PATH_INFO" => first.split[1]))
      headers = headers.merge("content-length" => body.join.bytesize).map { |k, v| "#{k}: #{v}\r\n" }
      client.write("HTTP/1.1 #{status} OK\r\n#{headers.join}\r\n#{body.join}")
    end
  end
end
