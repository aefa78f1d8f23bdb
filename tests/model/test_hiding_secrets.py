"""The door hides what may be a secret, and keeps apart what was apart."""

import re

import numpy as np
import pytest

from rbstats.model.findings import Finding
from rbstats.model.requests import Requests
from rbstats.model.run import Measured, Origin, Outcome, Run
from rbstats.model.secrets import command_without_secrets, run_without_secrets, without_secrets


@pytest.mark.parametrize(
    "text",
    [
        "postgres://app:@@@127.0.0.1/db",
        "https://@@@example.test/runs.json",
        "/posts?page=2&sig=@@",
        "POST /login?user[name]=@@&x=1",
        "s3://bucket/a.json?X-Amz-Signature=@@",
        "curl -H 'X-Tenant: a @@' localhost",
        'wrk --header "X-Tenant: @@" localhost',
        "curl -HX-Tenant:@@ localhost",
        "it sent Authorization: Bearer @@",
        "curl -u me:@@ localhost",
        "STRIPE=@@ ruby bench.rb",
        "export STRIPE='a @@'; ruby bench.rb",
        "rake bench STRIPE=@@",
        "RAILS_MASTER_KEY=@@",
        "ruby bench.rb --api-key @@",
        "puma (token=@@, threads=4).",
        "/reset?@@",
        "ruby bench.rb --db-password=@@",
        "curl -d 'user[password]=@@' localhost",
    ],
)
def test_a_value_is_hidden_for_where_it_stands(text):
    one, other = (without_secrets(text.replace("@@", s, 1)) for s in ("swordfish", "mackerel"))
    assert "swordfish" not in one
    is_credential = re.search("://[^/]*@|Authorization|-u |KEY|key|token|password", text)
    assert (one == other) == bool(is_credential)
    assert without_secrets(one) == one


@pytest.mark.parametrize(
    "text",
    [
        "sleep 1",
        "/search?q=a&page=12",
        "ALLOC=jemalloc",
        "BenchmarkSort/size=large-8",
        "RUBYOPT=--yjit LD_PRELOAD=/usr/lib/libjemalloc.so.2 N=100000 ruby3.1 bench2024.rb",
        "RAILS_ENV=production bundle exec puma -b tcp://127.0.0.1:{port} -t 4:16",
        "API_TOKEN=$TOKEN curl -H 'Authorization: Bearer $TOKEN' {url}",
        "ruby 3.4.1 (2024-12-25 revision 48d4efcb85) +YJIT [x86_64-linux]",
        "PostsController#index",
        "tags.include?-large",
    ],
)
def test_settings_and_names_stay(text):
    assert without_secrets(text) == text


def test_a_command_loses_its_made_up_arguments():
    hidden = command_without_secrets("ruby3.1 bench2024.rb --yjit-call-threshold=30 -phunter2 20")
    assert hidden == "ruby3.1 bench2024.rb --yjit-call-threshold=30 -p***f52f 20"
    assert command_without_secrets(hidden) == hidden


def test_every_part_of_a_run_goes_through_the_door():
    url, command = "http://localhost/?sig=hunter2", "ruby bench.rb hunter2"
    requests = Requests(np.ones(2), tags={"endpoint": np.array([url, "/"], dtype=object)})
    kept = {"env-LD_PRELOAD": "/lib/libjemalloc.so", "RUBY_VERSION": "3.4.1", "tokens": "many"}
    run = run_without_secrets(
        Run(
            labels={"variant": command, "env-STRIPE": "hunter2", "api_key": "hunter2", **kept},
            measured=Measured(requests=requests, warmup=requests),
            outcome=Outcome(failure=url, rejection=Finding("failed/saying", said=url)),
            origin=Origin(command=command, source=url),
            findings=(Finding("read-as", how=[url]).at(url), Finding.as_stored("old", url)),
        )
    )
    assert "hunter2" not in repr(run)
    assert run.labels.items() >= kept.items()
    assert run.requests.tags["endpoint"].tolist() == ["http://localhost/?sig=***f52f", "/"]
    assert run_without_secrets(run) is run
