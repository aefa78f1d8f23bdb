# Dumps the heap of the lab's Rack app three times, 1,000 requests apart, into the folder given.
# The copies that it keeps have no string's value and no absolute path.
require "objspace"
require "tmpdir"
require "zlib"
ObjectSpace.trace_object_allocations_start
require_relative "../rack/app"

LAB = File.expand_path("..", __dir__)

def stripped(row)
  row
    .sub(/, "value":"(?:[^"\\]|\\.)*"/, "")
    .sub(%("file":"#{LAB}/), '"file":"')
    .sub(%r{("file":"(?:<internal:)?)/[^"]*/lib/ruby/[^/"]+/}, '\1')
    .tap { |safe| abort "A row still has a path or a value." if safe.match?(%r{[":]/\w|"value":}) }
end

app = App.new
Dir.mktmpdir do |scratch|
  names = %w[heap-1.json heap-2.json heap-3.json]
  names.each do |name|
    1000.times { app.call("PATH_INFO" => "/page") }
    GC.start
    File.open(File.join(scratch, name), "w") { |file| ObjectSpace.dump_all(output: file) }
  end
  ObjectSpace.trace_object_allocations_stop
  names.each do |name|
    Zlib::GzipWriter.open(File.join(ARGV.fetch(0), "#{name}.gz"), Zlib::BEST_COMPRESSION) do |out|
      out.mtime = 0
      File.foreach(File.join(scratch, name), mode: "rb") { |row| out.write(stripped(row)) }
    end
  end
end
