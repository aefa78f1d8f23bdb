# Dumps its own heap three times, as PREFIX-1.json and so on: ruby planted.rb PREFIX [OPTION...]
require "objspace"

prefix, *OPTIONS = ARGV
class Receipt; end
class Ticket; end
class Visit; end
class Token; end
Node = Struct.new(:rest)

module Ledger
  ALL = {}
end

class Audit
  @@seen = []
  def self.add(ticket)
    @@seen << ticket
  end
end

module Journal
  TEXT = +""
end

# A full cache, which only swaps its contents.
module Recent
  PAGES = Array.new(2000) { |i| "page #{i}" }
end

def collector
  visits = []
  ->(visit) { visits << visit }
end
HOOK = collector

def leak(key)
  Ledger::ALL[key] = Receipt.new # constant
  Audit.add(Ticket.new) # class variable
  HOOK.call(Visit.new) # closure
  (Thread.current[:tokens] ||= []) << Token.new # thread-local
  ($passwords ||= []) << "hunter2-#{key}" # global
end

def work(round)
  500.times do |i|
    Array.new(5) { |n| "garbage #{n}" }
    Recent::PAGES.rotate!(1)[-1] = "page #{i}"
    leak(round * 1000 + i) if OPTIONS.include?("leak") || (OPTIONS.include?("once") && round == 2)
    ($orders ||= []) << [Receipt.new, "a note"] if OPTIONS.include?("nested")
    $chain = Node.new($chain) if OPTIONS.include?("chain")
    Journal::TEXT << "x" * 1000 if OPTIONS.include?("append")
  end
end

def dump(path)
  GC.start unless OPTIONS.include?("no-gc")
  GC.compact if OPTIONS.include?("compact") && GC.respond_to?(:compact)
  File.open(path, "w") { |file| ObjectSpace.dump_all(output: file) }
end

ObjectSpace.trace_object_allocations_start unless OPTIONS.include?("untraced")
if OPTIONS.include?("fork")
  2.times do |worker|
    Process.wait(fork do
      (worker + 1).times { GC.start }
      3.times { |round| work(round) && GC.start }
      dump("#{prefix}-#{worker + 1}.json")
    end)
  end
else
  (1..3).each do |round|
    work(round)
    dump("#{prefix}-#{round}.json")
  end
end
