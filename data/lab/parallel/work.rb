# The same CPU-bound work on two forks, threads or Ractors: ruby work.rb fork|threads|ractors
require "digest"
require "json"

WORKERS = 2
NUMBERS_EACH = 120_000

# The total length of the Collatz sequences that start in a worker's range.
def collatz_steps(worker)
  (1..NUMBERS_EACH).sum do |offset|
    number = worker * NUMBERS_EACH + offset
    steps = 0
    until number == 1
      number = number.even? ? number / 2 : 3 * number + 1
      steps += 1
    end
    steps
  end
end

def with_fork
  readers = Array.new(WORKERS) do |worker|
    reader, writer = IO.pipe
    fork { writer.write(collatz_steps(worker)) }
    writer.close
    reader
  end
  readers.map { |reader| Integer(reader.read) }.tap { Process.waitall }
end

def with_threads
  Array.new(WORKERS) { |worker| Thread.new { collatz_steps(worker) } }.map(&:value)
end

def with_ractors
  Warning[:experimental] = false
  ractors = Array.new(WORKERS) { |worker| Ractor.new(worker) { |own| collatz_steps(own) } }
  ractors.map { |ractor| ractor.respond_to?(:value) ? ractor.value : ractor.take }
end

start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
answers = send("with_#{ARGV.fetch(0)}")
time = Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
checksum = Digest::SHA256.hexdigest(answers.join(","))[0, 16]
File.write(ENV.fetch("RBSTATS_RESULT"), JSON.generate(time: time, checksum: checksum))
