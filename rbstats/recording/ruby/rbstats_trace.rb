# frozen_string_literal: true

# Loaded through RUBYOPT in a traced run, after the probe. It follows each request, or a command's
# main thread, through the app's own methods, blocks and templates, and writes a tree of their calls
# into $RBSTATS_TRACE. What a gem does is charged to the app's code that called it.
#
# It needs Ruby 2.6, and requires nothing.
module RbstatsTrace
  FOLDER = ENV.fetch("RBSTATS_TRACE")
  GEMS = %r{/gems/(#{ENV["RBSTATS_TRACE_GEMS"] || "(?!)"})-\d[^/]*/(.*)}.freeze
  WATCHED = ENV.fetch("RBSTATS_TRACE_LINES", "").split("\n").freeze # Each is "file<tab>name".
  ROOT = File.join(File.realpath(Dir.pwd), "")
  NOT_THE_APP = %r{/(gems|lib/ruby|node_modules)/|/rbstats_\w+\.rb\z}.freeze
  NAME = Module.instance_method(:name)
  TIMES_GC = GC.respond_to?(:total_time)
  DEEPEST = 200
  MOST_NODES = 50_000

  # A method or a template, with the blocks within it; or a block that is in neither.
  Frame = Struct.new(:file, :label, :first, :last, :name)

  # A frame, as reached by one path of calls. A block that is called back enters its owner again.
  Node = Struct.new(:index, :parent, :frame, :children, :entries, :calls, :time, :objects, :queries)

  # All the requests to one endpoint. Times are nanoseconds.
  class Tree
    attr_reader :root, :queries, :lines

    def initialize
      @nodes = []
      @root = add(-1, Frame.new("", "", 0, 0))
      @queries = Hash.new { |all, key| all[key] = [0, 0] }
      @lines = Hash.new { |all, frame| all[frame] = Hash.new { |own, line| own[line] = [0] } }
      @lines.compare_by_identity
    end

    def child(node, frame)
      node.children[frame] ||= @nodes.size < MOST_NODES ? add(node.index, frame) : node
    end

    def write(path)
      rows = [["R", ROOT]]
      @nodes.each { |node| rows << ["N", node.parent, *place(node.frame), *node.to_a.last(5)] }
      @queries.each { |key, (count, time)| rows << ["Q", *key, count, time] }
      @lines.each { |frame, own| own.each { |line, (time)| rows << ["L", *place(frame), line, time] } }
      File.binwrite(path, rows.map { |row| "#{row.map { |cell| cell.to_s.b }.join("\t")}\n" }.join)
    end

    private

    def place(frame)
      [frame.file, frame.name || frame.label, frame.first, frame.last]
    end

    def add(parent, frame)
      Node.new(@nodes.size, parent, frame, {}.compare_by_identity, 0, 0, 0, 0, 0).tap { |node| @nodes << node }
    end
  end

  # One request on its way. Its clock stands still between `pause` and `resume`, which is while we
  # work, and during garbage collection, which falls on whatever happens to be running.
  class Walk
    def initialize(tree)
      @tree = tree
      @node = tree.root
      @line = [0]
      @stack = []
      resume
    end

    def pause
      spent = now - @since
      @node.time += spent
      @line[0] += spent
      @node.objects += GC.stat(:total_allocated_objects) - @objects
    end

    def resume
      @objects = GC.stat(:total_allocated_objects)
      @since = now
    end

    def enter(frame, calls)
      @stack.push(@node, @line)
      unless frame.nil? || frame.equal?(@node.frame) || @stack.size > 2 * DEEPEST
        @node = @tree.child(@node, frame)
        @node.entries += 1
      end
      @node.calls += calls
    end

    def leave
      return if @stack.empty?

      @line = @stack.pop
      @node = @stack.pop
    end

    def reach(line, watched)
      @line = @tree.lines[@node.frame][line] if watched.include?(@node.frame.name || @node.frame.label)
    end

    def query(sql, file, line, milliseconds)
      @node.queries += 1
      text = sql.to_s.b.gsub(/\s+/n, " ")
      totals = @tree.queries[[text, file, line, @node.frame.name || @node.frame.label]]
      totals[0] += 1
      totals[1] += (milliseconds * 1e6).round
    end

    private

    def now
      Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) - (TIMES_GC ? GC.total_time : 0)
    end
  end

  module TracesRequests
    def call(env)
      endpoint = env["HTTP_RBSTATS_ENDPOINT"] # The warmup has none.
      return super if endpoint.nil? || Thread.current[:rbstats_walk]

      RbstatsTrace.start(endpoint.to_i)
      begin
        super
      ensure
        RbstatsTrace.finish(endpoint.to_i) # At once, since a worker may be ended without warning.
      end
    end
  end

  module TracesQueries
    private

    def count(payload, milliseconds)
      walk = Thread.current[:rbstats_walk]
      RbstatsTrace.query(walk, payload[:sql], milliseconds) if walk && query?(payload)
      super
    end
  end

  @trees = Hash.new { |all, endpoint| all[endpoint] = Tree.new }
  @files = {} # By Ruby's path: the name that a traced file goes by, or nil.

  class << self
    def start(endpoint)
      Thread.current[:rbstats_walk] = Walk.new(@trees[endpoint])
    end

    def finish(endpoint)
      Thread.current[:rbstats_walk]&.pause
      Thread.current[:rbstats_walk] = nil
      @trees[endpoint].write(File.join(FOLDER, "#{endpoint}-#{Process.pid}.trace"))
    end

    def query(walk, sql, milliseconds)
      walk.pause
      own = caller_locations.find { |place| @files[place.path] }
      walk.query(sql, own ? @files[own.path] : "", own ? own.lineno : 0, milliseconds)
      walk.resume
    end

    def compiled(code)
      file = @files.fetch(code.path) { |path| @files[path] = name_of_file(path) }
      return unless file

      frames = frames_in(code, file, nil, {})
      watch_calls(code, frames) unless frames.empty?
      watched = WATCHED.map { |each| each.split("\t") }.select { |each| each[0] == file }.map(&:last)
      watch_lines(code, watched) unless frames.empty? || watched.empty?
    end

    private

    def name_of_file(path)
      return unless File.file?(path)

      path = File.realpath(path)
      return path.match(GEMS).captures.join("/") if path.match?(GEMS)
      return unless path.start_with?(ROOT)

      name = path.delete_prefix(ROOT)
      name unless "/#{name}".match?(NOT_THE_APP)
    end

    # By the line at which each method or block begins, which is the line of its event.
    def frames_in(code, file, owner, frames)
      code.each_child do |child|
        events = child.trace_points
        is_method = events.any? { |_, event| event == :call }
        own = owner
        if is_method || events.any? { |_, event| event == :b_call }
          own = new_frame(child, file, is_method) if is_method || owner.nil?
          frames[child.first_lineno] ||= own
        end
        own.last = [own.last, *events.map(&:first)].max if own
        frames_in(child, file, own, frames)
      end
      frames
    end

    def new_frame(code, file, is_method)
      line = code.first_lineno
      return Frame.new(file, file, 1, line, file) unless file.match?(/\.(rb|ru|rake)\z|\A[^.]*\z/)

      is_method ? Frame.new(file, code.label, line, line) : Frame.new(file, "", line, line, "block:#{line}")
    end

    def watch_calls(code, frames)
      TracePoint.new(:call, :return, :b_call, :b_return) do |event|
        walk = Thread.current[:rbstats_walk]
        next unless walk

        walk.pause
        case event.event
        when :call
          frame = frames[event.lineno]
          frame.name ||= name_of_method(event, frame.label) if frame
          walk.enter(frame, 1)
        when :b_call then walk.enter(frames[event.lineno], 0)
        else walk.leave
        end
        walk.resume
      end.enable(target: code)
    end

    def watch_lines(code, watched)
      TracePoint.new(:line) do |event|
        walk = Thread.current[:rbstats_walk]
        next unless walk

        walk.pause
        walk.reach(event.lineno, watched)
        walk.resume
      end.enable(target: code)
    end

    def name_of_method(event, label)
      owner = event.defined_class
      is_of_a_class = owner.singleton_class? && Module === event.self
      owner = event.self.ancestors.find { |each| each.singleton_class.equal?(owner) } || event.self if is_of_a_class
      name = NAME.bind(owner).call
      name.nil? || owner.equal?(Object) ? label : "#{name}#{is_of_a_class ? "." : "#"}#{label}"
    end
  end

  TracePoint.new(:script_compiled) { |event| compiled(event.instruction_sequence) }.enable
  if defined?(RbstatsProbe)
    RbstatsProbe::Middleware.prepend(TracesRequests)
    RbstatsProbe.singleton_class.prepend(TracesQueries)
  else
    start(0)
    at_exit { finish(0) }
  end
end
