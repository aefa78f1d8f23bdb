# frozen_string_literal: true

# Loaded through RUBYOPT on each side that is a git revision. As Ruby ends, it tells which Ruby it
# is, which app it served, and which files it loaded.
began_in = Dir.pwd
at_exit do
  is_server = defined?(::Puma::Server) || defined?(::Rack::Builder) || defined?(::Rack::Handler)
  root = defined?(::Rails) && ::Rails.respond_to?(:root) ? ::Rails.root : is_server && Dir.pwd
  named = [ENV["BUNDLE_GEMFILE"], $0].compact.map { |name| File.expand_path(name, began_in) }
  files = named.select { |name| File.file?(name) }.map { |name| File.realpath(name) }
  facts = [RUBY_DESCRIPTION, (root || "").to_s, *files, *$LOADED_FEATURES]
  File.open(ENV.fetch("RBSTATS_PROOF"), "ab") { |file| file.write(facts.map(&:b).join("\0") + "\0\0\n") }
rescue StandardError
  nil # It must never be what makes a program fail.
end
