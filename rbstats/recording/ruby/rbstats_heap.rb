# frozen_string_literal: true

# Loaded through RUBYOPT by `rbstats memory --server`, after the probe. Asked for step 0, it begins to
# note where each object is made. Asked for any other, it dumps the heap into $RBSTATS_HEAP.
module RbstatsHeap
  def call(env)
    step = env["PATH_INFO"].to_s[%r{\A/_rbstats/heap/(\d)\z}, 1]
    return super unless step

    require "objspace"
    2.times { GC.start }
    if step == "0"
      ObjectSpace.trace_object_allocations_start
    else
      path = File.join(ENV.fetch("RBSTATS_HEAP"), "dump #{step}")
      File.open(path, "w", 0o600) { |file| ObjectSpace.dump_all(output: file) }
    end
    pid = Process.pid.to_s
    [200, { "content-type" => "text/plain", "content-length" => pid.size.to_s }, [pid]]
  end
end
RbstatsProbe::Middleware.prepend(RbstatsHeap)
