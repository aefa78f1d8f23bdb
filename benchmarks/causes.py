"""The figures of docs/validation.md: `python benchmarks/causes.py PART...`, after `make ruby-lab`.

`tuning` and `held-out` plant six regressions each in Redmine, among harmless edits to other files.
`harmless` makes twenty changes of such edits alone. To save time each gets one untraced block, so
the search has no verdict to go by. `rubies` traces a small app on each Ruby, and `leak` plants one.
"""

from __future__ import annotations

import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from recording import LAB, Targets, redmine_repository
from targets import report_targets

import rbstats

HELPER, LAYOUT = "app/helpers/application_helper.rb", "app/views/layouts/base.html.erb"
CONTROLLER, LIST = "app/controllers/application_controller.rb", "app/views/issues/_list.html.erb"
WELCOME, API = "app/controllers/welcome_controller.rb", "app/views/issues/index.api.rsb"


class Edit(NamedTuple):
    """Puts ``new`` where ``old`` first stands in a file. A ``&`` in it stands for the old text."""

    file: str
    old: str
    new: str


# What is planted, the method to blame, and some text of the line to blame, if one line is.
TUNING = {
    "an N+1 query": (Edit("app/models/issue.rb", "def css_classes(user=User.current)\n", "&journals.count\n"), "Issue#css_classes", "journals.count"),
    "a wait": (Edit(CONTROLLER, "Setting.check_cache\n", "&sleep 0.0012\n"), "ApplicationController#user_setup", "sleep"),
    "a query in a view's block": (Edit(LIST, "  <% if group_name %>\n", "<% Journal.where(journalized_id: issue.id).to_a %>\n&"), LIST, "Journal.where"),
    "a new before_action": (Edit(CONTROLLER, "  def user_setup\n", "before_action :note_roles\ndef note_roles\nroles = Role.all.to_a\n3.times { roles.map(&:permissions).to_yaml }\nend\n&"), "ApplicationController#note_roles", "to_yaml"),
    "more calls of unchanged code": (Edit(HELPER, "formatting = Setting.text_formatting\n", "&4.times { Redmine::WikiFormatting.to_html(formatting, text) }\n"), "ApplicationHelper#textilizable", "to_html(formatting, text)"),
    "a lost cache": (Edit("app/models/setting.rb", "@cached_settings[name] ||= find_or", "@cached_settings[name] = find_or"), "Setting.[]", "find_or_default"),
}  # fmt: skip
HELD_OUT = {
    "a small method made heavier": (Edit("app/models/project.rb", "def allows_to?(action)\n", "&allowed_permissions.map { |name| name.to_s.camelize }\n"), "Project#allows_to?", "camelize"),
    "slow C code": (Edit(HELPER, "def body_css_classes\n", "&OpenSSL::KDF.pbkdf2_hmac('a', salt: 'b', iterations: 9000, length: 20, hash: 'sha256')\n"), "ApplicationHelper#body_css_classes", "pbkdf2"),
    "a file parsed in the layout": (Edit(LAYOUT, '<div id="footer">\n', "&<% YAML.load_file(Rails.root.join('config/settings.yml')) %>\n"), LAYOUT, "YAML"),
    "whole tables loaded": (Edit(WELCOME, "@news = News.latest User.current\n", "&@all = [Issue, Journal].flat_map { |kind| kind.all.map(&:attributes) }\n"), "WelcomeController#index", "@all"),
    "a slower query": (Edit("app/models/issue_query.rb", "      preload(:priority).\n", "&where(\"(SELECT COUNT(*) FROM journals j WHERE j.notes LIKE '%' || issues.subject || '%') >= 0\").\n"), "IssueQuery#issues", ""),
    "serialising in an API view": (Edit(API, "api.id issue.id\n", "&issue.attributes.then { |all| all.to_xml + all.to_yaml }\n"), API, "to_xml"),
}  # fmt: skip
HARMLESS = [
    Edit(HELPER, "module ApplicationHelper\n", "# Every line below this has moved.\n#\n&"),
    Edit(LIST, "<%= form_tag", "<%# So has every line here. %>\n&"),
    Edit(LAYOUT, "Powered by", "Proudly powered by"),
    Edit("app/models/user.rb", "  def active?\n", "def unused?\nfalse\nend\n&"),
    Edit("app/models/project.rb", "enabled_modules.collect(&:name)", "enabled_modules.map { |each| each.name }"),
    Edit("app/models/issue.rb", "s << ' child' if child?\n", "&s << ' late' if id > 10_000\n"),
    Edit("app/models/setting.rb", "  def self.[](name)\n", "def self.[](name)\ncached(name)\nend\ndef self.cached(name)\n"),
    Edit("lib/redmine/i18n.rb", "      user ||= User.current\n      options = {}\n", "time_for(time, include_date, user || User.current)\nend\ndef time_for(time, include_date, user)\noptions = {}\n"),
    Edit("lib/redmine/menu_manager.rb", "def render_menu(menu, project=nil)\n", "&menu_list(menu, project)\nend\ndef menu_list(menu, project)\n"),
    Edit("app/helpers/queries_helper.rb", "value = column.value_object(item)\n    content =", "content_of(column, item, column.value_object(item))\nend\ndef content_of(column, item, value)\ncontent ="),
    Edit(WELCOME, "  def index\n", "before_action :load_news, only: :index\ndef index\nend\ndef load_news\n"),
    Edit(CONTROLLER, "Setting.check_cache\n", "&User.anonymous if params[:never]\n"),
]  # fmt: skip


def applied(edits: list[Edit]) -> None:
    subprocess.run(["git", "checkout", "--quiet", "."], check=True)
    for file, old, new in edits:
        text = Path(file).read_text()
        assert old in text, (file, old)
        new = new.replace("&:", "\0").replace("&", old).replace("\0", "&:")
        Path(file).write_text(text.replace(old, new, 1))


def explained(edits: list[Edit], requests: int):
    applied(edits)
    began = time.monotonic()
    options = {"blocks": 1, "requests": requests, "warmup": 16, "fail_if_worse": []}
    result = rbstats.versus("main", ".", git=True, explain=True, progress=False, **options)
    assert "not-explained" not in [note.code for note in result.notes], result.notes
    return result, time.monotonic() - began


def planted(scratch: Path, regressions: dict) -> Targets:
    methods = lines = 0
    with chdir(redmine_repository(scratch)):
        for kind, (edit, method, text) in regressions.items():
            others = random.Random(kind).sample([x for x in HARMLESS if x.file != edit.file], 3)
            result, seconds = explained([edit, *others], 96)
            first = next(iter(result.causes), None)
            is_right = bool(first and first.name == method)
            has_line = is_right and text in Path(first.file).read_text().split("\n")[first.line - 1]
            methods, lines = methods + is_right, lines + has_line
            cost = result.metrics["mean"].ratio - 1
            found = [f"{x.name}:{x.line} {x.seconds * 1e3:+.2f} ms" for x in result.causes]
            print(
                f"{kind}: {cost:+.1%}, {is_right}, {has_line}, {found}, {seconds:.0f} s", flush=True
            )
    return {f"the method in {methods} of 6, and its line in {lines}": lines == methods >= 5}


def harmless(scratch: Path) -> Targets:
    accused = 0
    with chdir(redmine_repository(scratch)):
        for number in range(20):
            edits = {HARMLESS[number % len(HARMLESS)], *random.Random(number).sample(HARMLESS, 3)}
            result, seconds = explained(sorted(edits), 32)
            accused += bool(result.causes)
            print(number, result.causes, result.queries, f"{seconds:.0f} s", flush=True)
    return {f"{accused} of 20 harmless changes get a cause (1)": accused <= 1}


def rubies(scratch: Path) -> Targets:
    app = """class App
  def sum(count)
    (1..count).inject(:+) + Array.new(count) { |n| n }.size
  end
  def call(_)
    text = "x" * sum(2_000)
    %s
    [200, { "Content-Type" => "text/plain" }, [text.size.to_s]]
  end
end
"""
    for name, more in (("old", "nil"), ("new", "(1..30_000).map(&:to_s)")):
        (scratch / name).mkdir()
        (scratch / name / "app.rb").write_text(app % more)
        shutil.copy(LAB / "rack" / "webrick.rb", scratch / name)
    gems = Path("/usr/share/rubygems-integration/all/gems")
    paths = " ".join(f"-I{next(gems.glob(name))}/lib" for name in ("rack-2*", "webrick-1*"))
    targets = {}
    for version, flags in (("2.5.7", ""), ("2.6.3", ""), ("4.0.6", ""), ("4.0.6", "--yjit")):
        ruby = LAB.parent.parent / ".lab" / "history" / version / "bin" / "ruby"
        serve = f"cd {scratch}/{{variant}} && exec {ruby} {flags} {paths} webrick.rb"
        result = rbstats.versus("old", "new", server=serve, requests=30, blocks=8, progress=False)
        found = [(each.name, each.line) for each in result.causes]
        notes = [note.message for note in result.notes if note.code == "not-explained"]
        is_right = (
            "2.6 or later" in str(notes) if version == "2.5.7" else found == [("App#call", 7)]
        )
        targets[f"Ruby {version} {flags}: {result.verdict}, {found or notes}"] = is_right
    return targets


def leak(scratch: Path) -> Targets:
    leaking = Edit(
        CONTROLLER, "Setting.check_cache\n", "&($seen ||= []) << request.fullpath * 40\n"
    )
    found = {}
    with chdir(redmine_repository(scratch)):
        for name, edits in (("planted", [leaking]), ("control", [])):
            applied(edits)
            began, result = time.monotonic(), rbstats.find_leak(progress=False)
            print(f"{name}: {result.headline} ({time.monotonic() - began:.0f} s)", flush=True)
            found[name] = [(x.file, x.line) for x in result.heap_growth.piles if x.still_growing]
    return {
        f"a planted leak is at {found['planted']}": found["planted"][:1] == [(CONTROLLER, 103)],
        f"Redmine without it has {found['control'] or 'none'}": not found["control"],
    }


def main(names: list[str]) -> int:
    parts = {
        "tuning": lambda scratch: planted(scratch, TUNING),
        "held-out": lambda scratch: planted(scratch, HELD_OUT),
        "harmless": harmless,
        "rubies": rubies,
        "leak": leak,
    }
    if not names or set(names) - set(parts):
        sys.exit(f"The parts are {', '.join(parts)}.")
    targets: Targets = {}
    for name in names:
        with tempfile.TemporaryDirectory(prefix="rbstats-bench-") as scratch:
            targets |= parts[name](Path(scratch))
    return report_targets(targets)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
