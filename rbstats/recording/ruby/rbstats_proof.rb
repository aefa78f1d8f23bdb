# frozen_string_literal: true

# Loaded through RUBYOPT on each side that is a git revision. As Ruby ends, it tells which Ruby it
# is, which app it served, and which files it loaded. It keeps to the syntax of Ruby 2.0.
began_in = Dir.pwd
at_exit do
  begin
    is_server = defined?(::Puma::Server) || defined?(::Rack::Builder) || defined?(::Rack::Handler)
    root = defined?(::Rails) && ::Rails.respond_to?(:root) ? ::Rails.root : is_server && Dir.pwd
    named = [ENV["BUNDLE_GEMFILE"], $0].compact.map { |name| File.expand_path(name, began_in) }
    files = named.select { |name| File.file?(name) }.map { |name| File.realpath(name) }
    facts = [RUBY_DESCRIPTION, (root || "").to_s, *files, *$LOADED_FEATURES].map(&:b)
    File.open(ENV.fetch("RBSTATS_PROOF"), "ab") { |file| file.write(facts.join("\0") + "\0\0\n") }
  rescue StandardError
    nil # It must never be what makes a program fail.
  end
end
