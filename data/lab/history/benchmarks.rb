# Small benchmarks that run on every Ruby from 2.3 on: ruby benchmarks.rb NAME
# Each returns a number, which is its checksum, so that every release does the same work.
require "erb"
require "json"

WORDS = Array.new(500) { |index| "word#{index * 7919 % 1009}" }.freeze
Node = Struct.new(:left, :right)

def fibonacci(number)
  number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2)
end

def tree(depth)
  depth.zero? ? Node.new : Node.new(tree(depth - 1), tree(depth - 1))
end

def nodes_in(node)
  node.left ? 1 + nodes_in(node.left) + nodes_in(node.right) : 1
end

def price(amount:, tax: 20, discount: 0)
  amount + amount * tax / 100 - discount
end

def total_of(times)
  (1..times).inject(0) { |total, turn| total + yield(turn) }
end

BENCHMARKS = {
  "calls" => -> { fibonacci(31) },
  "allocation" => -> { total_of(12) { nodes_in(tree(14)) } },
  "hashes" => lambda do
    total_of(1200) { WORDS.each_with_object(Hash.new(0)) { |word, seen| seen[word] += 1 }.size }
  end,
  "keywords" => lambda do
    options = { tax: 5, discount: 1 }
    total_of(300_000) { |turn| price(amount: turn, **options) }
  end,
  "regexps" => lambda do
    text = WORDS.join(" ")
    total_of(150) { text.gsub(/([a-z]+)(\d+)/) { "#{$2}-#{$1}" }.size }
  end,
  "erb" => lambda do
    page = ERB.new("<ul><% WORDS.each do |word| %><li><%= ERB::Util.h(word) %></li><% end %></ul>")
    total_of(500) { page.result.size }
  end,
  "json" => lambda do
    rows = WORDS.each_with_index.map { |word, id| { "id" => id, "name" => word, "tags" => %w[a b] } }
    total_of(120) { JSON.parse(JSON.generate(rows)).size }
  end,
}.freeze

work = BENCHMARKS.fetch(ARGV.fetch(0))
start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
answer = work.call
time = Process.clock_gettime(Process::CLOCK_MONOTONIC) - start
File.write(ENV.fetch("RBSTATS_RESULT"), JSON.generate(time: time, checksum: answer.to_s))
