"""The probe, in real Ruby processes."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
from helpers import ROOT, needs_ruby, write

import rbstats
from rbstats.recording.server_timing import spent
from rbstats.recording.workspace import requiring


def probed(server, more):
    text = f"version = 2\nblocks = 1\n[[variants]]\nname = 'a'\nprobe = true\nserver = '{server}'"
    (run,) = rbstats.record(write("experiment.toml", f"{text}\n{more}"), "runs").kept
    return run


def test_the_probe_counts_a_rack_apps_own_objects():
    needs_ruby()
    script = """
    module Rack; class Builder
      def initialize(app); @app = app; end
      def to_app; @app; end
    end; end
    HEADERS = { "Server-Timing" => "app;dur=1" }.freeze
    inner = Rack::Builder.new(->(env) { env[:n].times { Object.new }; [200, HEADERS, []] }).to_app
    app = Rack::Builder.new(inner).to_app
    [0, 0, 5000].each { |n| puts app.call({ n: n })[1].values.join(" | ") }
    """
    printed = subprocess.check_output(
        ["ruby", "-we", script],
        env=requiring("rbstats_probe.rb", os.environ, Path.cwd()),
        text=True,
    )
    _, idle, busy = (spent(*line.split(" | ")) for line in printed.splitlines())
    assert set(busy) == {"app", "gc", "allocations", "busy", "waiting"} and idle["allocations"] < 10
    assert 5000 <= busy["allocations"] < 5020


def test_the_probe_under_rails():
    needs_ruby("rails", "active_record", "sqlite3", "puma")
    shutil.copy(ROOT / "benchmarks/apps/blog.ru", "config.ru")
    load = (
        "turn = 1\nwarmup = 4\nrequests = 20\ngc_samples = 12\nmix = [{path='/'}, {path='/posts'}]"
    )
    run = probed("puma -e production -b tcp://127.0.0.1:{port}", load)
    columns, is_posts = run.requests.columns, run.requests.tags["endpoint"] == "/posts"
    assert (columns["queries"].values == np.where(is_posts, 2, 1)).all() and not run.findings
    assert set(columns) == {"db", "view", "queries", "gc", "allocations", "busy", "waiting"}
    assert (columns["db"].values > 0).all() and (columns["db"].values < run.requests.latency).all()
    assert len(run.measured.gc_trace.time) == 12 and run.origin.ruby.startswith("ruby ")


# As much of Rails 7.0 as the probe meets. It gives a subscriber of five arguments the times of
# `load_async` in milliseconds, where those of other queries are in seconds.
RAILS_7 = """
module Rack; class Builder; def initialize(app); @app = app; end; def to_app; @app; end; end; end
module ActiveRecord; end
module ActionController; class Base; def render(seconds:); yield; sleep seconds; end; end; end
module ActiveSupport
  def self.on_load(_, &block); ActionController::Base.class_eval(&block); end
  module Notifications
    Event = Struct.new(:payload, :duration)
    def self.monotonic_subscribe; end
    def self.subscribe(_, &block); @block = block; end
    def self.query(ms, payload = {})
      sleep ms / 1000.0 unless payload[:async]
      return @block.call(Event.new(payload, ms)) if @block.arity == 1
      @block.call("sql", 0.0, payload[:async] ? ms : ms / 1000.0, 1, payload)
    end
  end
end
SQL = ActiveSupport::Notifications
"""


def cost_of(action):
    needs_ruby()
    script = f"{RAILS_7}; puts Rack::Builder.new(->(_) {{ {action}; [200, {{}}, []] }})"
    env = requiring("rbstats_probe.rb", os.environ, Path.cwd())
    command = ["ruby", "-we", f"{script}.to_app.call({{}})[1].values"]
    return spent("", subprocess.check_output(command, env=env, text=True))


def test_queries_count_wherever_they_run():
    cost = cost_of("SQL.query(4, async: true, lock_wait: 1); Fiber.new { SQL.query(2) }.resume")
    assert (cost["queries"], cost["db"]) == (2, 0.006)


def test_a_view_leaves_out_its_queries():
    cost = cost_of("ActionController::Base.new.render(seconds: 0.01) { SQL.query(500) }")
    assert cost["db"] == 0.5 and 0.01 <= cost["view"] < 0.5


def test_gc_stat_comes_from_the_worker_that_served_and_rubylib_is_the_users():
    needs_ruby("puma", "rack")
    write("lib/answer.rb", "ANSWER = ->(_) { Array.new(50_000) { +'' }; [200, {}, ['ok']] }")
    write("config.ru", "require 'answer'; run ANSWER")
    load = "turn = 1\nrequests = 8\nmix = [{path='/'}]"
    run = probed("RUBYLIB=lib puma -w 4 -b tcp://127.0.0.1:{port}", load)
    assert run.measured.gc_stat["total_allocated_objects"] > 8 * 50_000
