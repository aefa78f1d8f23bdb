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
  CPU_CLOCK = defined?(Process::CLOCK_THREAD_CPUTIME_ID) ? Process::CLOCK_THREAD_CPUTIME_ID : Process::CLOCK_MONOTONIC
  COUNTS_OBJECTS = GC.stat.key?(:total_allocated_objects)

  # `waited` is the part of `db` for which the request stood still. Times are milliseconds.
  Spent = Struct.new(:db, :waited, :view, :queries, :rendering)

  class Middleware
    def initialize(app)
      @app = app
    end

    def call(env)
      return @app.call(env) if env["rbstats.probed"] # `map` nests one app in another.
      return RbstatsProbe.gc_stat if env["PATH_INFO"] == GC_STAT_PATH

      env["rbstats.probed"] = true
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

  # Rails' own figure holds the views' SQL when its log level is above `info`.
  module TimesViews
    def render(*)
      RbstatsProbe.rendering { super }
    end
    ruby2_keywords(:render) if respond_to?(:ruby2_keywords, true)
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
      spent = self.spent = Spent.new(0.0, 0.0, 0.0, 0)
      gc = gc_ms
      began = now
      cpu = cpu_ms
      objects = allocated
      status, headers, body = yield
      objects = allocated - objects
      busy = cpu_ms - cpu
      text = format(", busy;dur=%.3f, waiting;dur=%.3f", busy, [now - began - busy, 0].max)
      [status, with_header(headers, report(spent, gc_ms - gc, objects) + text), body]
    ensure
      self.spent = nil
    end

    def rendering
      own = spent
      return yield if own.nil? || own.rendering

      begin
        own.rendering = true
        before = now - own.waited
        yield
      ensure
        own.view += now - own.waited - before
        own.rendering = false
      end
    end

    def gc_stat
      stat = GC.stat.merge(pid: Process.pid)
      stat[:stat_heap] = GC.stat_heap if GC.respond_to?(:stat_heap)
      body = json(stat)
      headers = { "content-type" => "application/json", "content-length" => body.bytesize.to_s }
      [200, with_header(headers, "worker;pid=#{Process.pid}"), [body]]
    end

    private

    # A request may have a fiber to itself, as under Falcon, or start others, as an Enumerator does.
    def spent
      Thread.current[:rbstats_spent] || Thread.current.thread_variable_get(:rbstats_spent)
    end

    def spent=(value)
      Thread.current[:rbstats_spent] = Thread.current.thread_variable_set(:rbstats_spent, value)
    end

    def now
      Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)
    end

    def cpu_ms
      Process.clock_gettime(CPU_CLOCK, :float_millisecond)
    end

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
      ::ActiveSupport.on_load(:action_controller) { prepend TimesViews }
    end

    # From Rails 7.0 to 7.1.3, only an event's own `duration` is right for `load_async`. Before 6.1
    # there is no `load_async`, and before 6.0 a subscriber gets no event.
    def watch_queries
      events = ::ActiveSupport::Notifications
      if events.respond_to?(:monotonic_subscribe)
        events.subscribe("sql.active_record") { |event| count(event.payload, event.duration) }
      else
        events.subscribe("sql.active_record") { |_, from, to, _, payload| count(payload, (to - from) * 1000) }
      end
    end

    def count(payload, milliseconds)
      own = spent
      return unless own

      own.db += milliseconds
      own.waited += payload[:async] ? payload[:lock_wait].to_f : milliseconds
      own.queries += 1 if query?(payload)
    end

    def query?(payload)
      !payload[:cached] && !NOT_QUERIES.include?(payload[:name])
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
      text = format("worker;pid=%d, gc;dur=%.3f", Process.pid, gc)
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
