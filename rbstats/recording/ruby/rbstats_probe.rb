# frozen_string_literal: true

# Loaded through RUBYOPT when an experiment says `probe = true`. It wraps the Rack app, and tells
# in a header of each answer what the request cost, in the syntax of Server-Timing. The header is
# its own, so that an app's `db` or `view` is never counted twice.
#
# It runs on Ruby 2.5 and later. It requires nothing, since that could activate a version of a gem
# other than the one in the app's Gemfile.lock.
module RbstatsProbe
  HEADER = "rbstats-timing"
  GC_STAT_PATH = "/_rbstats/gc_stat"
  NOT_QUERIES = %w[SCHEMA TRANSACTION CACHE].freeze
  COUNTS_OBJECTS = GC.stat.key?(:total_allocated_objects)

  Spent = Struct.new(:db, :view, :queries) # Milliseconds, milliseconds and a count.

  class Middleware
    def initialize(app)
      @app = app
    end

    def call(env)
      return @app.call(env) if Thread.current[:rbstats_spent] # `map` nests one app in another.
      return RbstatsProbe.gc_stat if env["PATH_INFO"] == GC_STAT_PATH

      RbstatsProbe.measure { @app.call(env) }
    end
  end

  module WrapsBuiltApp
    def to_app
      Middleware.new(super)
    end
  end

  module WrapsServedApp
    def initialize(server, app)
      super(server, Middleware.new(app))
    end
  end

  HOOKS = {
    "Rack::Builder" => WrapsBuiltApp,
    "Puma::Rack::Builder" => WrapsBuiltApp,
    "Rack::Handler::WEBrick" => WrapsServedApp,
    "Rackup::Handler::WEBrick" => WrapsServedApp
  }.freeze
  NAME = Module.instance_method(:name) # A class may redefine its own.

  @lock = Mutex.new
  @started = @active_record = @rails = false
  @gc_ms = 0.0
  @watch = TracePoint.new(:end) do |event|
    hook = HOOKS[NAME.bind(event.self).call]
    event.self.prepend(hook) if hook
  end
  @watch.enable

  class << self
    def measure
      @lock.synchronize { start unless @started } unless @started
      spent = Thread.current[:rbstats_spent] = Spent.new(0.0, 0.0, 0)
      gc = gc_ms
      objects = allocated
      status, headers, body = yield
      objects = allocated - objects
      [status, with_header(headers, report(spent, gc_ms - gc, objects)), body]
    ensure
      Thread.current[:rbstats_spent] = nil
    end

    def gc_stat
      stat = GC.stat.merge(pid: Process.pid)
      stat[:stat_heap] = GC.stat_heap if GC.respond_to?(:stat_heap)
      body = json(stat)
      headers = { "content-type" => "application/json", "content-length" => body.bytesize.to_s }
      [200, headers, [body]]
    end

    private

    def start
      @watch.disable
      GC::Profiler.enable unless GC.respond_to?(:total_time)
      @rails = defined?(::ActionController) && defined?(::ActiveSupport::Notifications)
      @active_record = defined?(::ActiveRecord) && defined?(::ActiveSupport::Notifications)
      watch_views if @rails
      watch_queries if @active_record
      @started = true
    end

    def watch_views
      ::ActiveSupport::Notifications.subscribe("process_action.action_controller") do |_, _, _, _, payload|
        spent = Thread.current[:rbstats_spent]
        spent.view += payload[:view_runtime].to_f if spent
      end
    end

    def watch_queries
      ::ActiveSupport::Notifications.subscribe("sql.active_record") do |_, began, ended, _, payload|
        spent = Thread.current[:rbstats_spent]
        next unless spent

        spent.db += (ended - began) * 1000
        spent.queries += 1 unless payload[:cached] || NOT_QUERIES.include?(payload[:name])
      end
    end

    def allocated
      COUNTS_OBJECTS ? GC.stat(:total_allocated_objects) : 0
    end

    # Before Ruby 3.1 only the profiler times the collector, and its records must not pile up.
    def gc_ms
      return GC.total_time / 1e6 if GC.respond_to?(:total_time)

      @gc_ms += GC::Profiler.total_time * 1000
      GC::Profiler.clear
      @gc_ms
    end

    def report(spent, gc, objects)
      text = format("gc;dur=%.3f", gc)
      text << ", allocations;count=#{objects}" if COUNTS_OBJECTS
      text << format(", view;dur=%.3f", spent.view) if @rails
      text << format(", db;dur=%.3f, queries;count=%d", spent.db, spent.queries) if @active_record
      text
    end

    # The app's headers may be frozen, or shared among its answers.
    def with_header(headers, text)
      headers.respond_to?(:merge) ? headers.merge(HEADER => text) : [*headers, [HEADER, text]]
    end

    def json(value)
      return value.is_a?(Numeric) ? value.to_s : "null" unless value.is_a?(Hash)

      "{#{value.map { |key, item| "\"#{key}\":#{json(item)}" }.join(",")}}"
    end
  end
end
