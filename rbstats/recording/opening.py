"""Beginning or resuming a recording, so that old runs never answer for new code."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from rbstats.errors import UsageError
from rbstats.phrases import option
from rbstats.read.storage.outputs import Outputs
from rbstats.recording.experiment import Experiment
from rbstats.recording.folder import Folder, claimed
from rbstats.recording.progress import Progress
from rbstats.recording.recorder import Recorder
from rbstats.recording.revisions import Revision, resolve, revisions_in_words
from rbstats.recording.workspace import working_folder, workspaces_of

_FINISHED, _QUESTION = "finished", "question"


@dataclass(frozen=True)
class Recording:
    """A claimed folder. If the recording ``answers`` a question, stale runs are moved aside."""

    asked: Experiment
    revisions: Mapping[str, Revision]
    base: Path
    folder: Folder
    progress: Progress
    answers: bool

    @property
    def experiment(self) -> Experiment:
        """With the seed that its folder keeps."""
        seed = (self.folder.experiment() or self.asked).shuffle_seed
        return structs.replace(self.asked, shuffle_seed=seed)

    def start_afresh(self, why: str) -> None:
        path = self.folder.path
        if self.folder.runs() and not self.answers:
            raise UsageError(
                f"{path}: its runs {why}. Undo that to resume them, or choose a new folder."
            )
        self.folder.own(_FINISHED).unlink(missing_ok=True)
        if earlier := self.folder.begin(self.asked):
            self.progress.say(f"The runs in {path} {why}, and have been moved to {earlier}.")

    def finish(self) -> None:
        """For a search, whose end cannot be seen from its runs."""
        self.folder.keep(_FINISHED, b"")

    @contextmanager
    def recorder(self, source: str, question: str = "") -> Iterator[Recorder]:
        """With each variant built and tried. ``source`` is an experiment file that we wrote.

        ``question`` holds whatever else chose the runs, and so must be the same to resume them.
        """
        folder = self.folder
        if source:
            with suppress(UsageError):  # One that the user has edited is kept.
                Outputs().write({folder.own("experiment.toml"): source.encode(errors="replace")})
                folder.own("experiment.toml").chmod(0o600)
        with workspaces_of(self.asked, self.base, self.revisions, folder.log("git")) as workspaces:
            recorder = Recorder(self.asked, workspaces, folder, self.progress.say)
            recorder.prepare(wants_checks=not source)
            code = {f"{x.variant.title}: {k}": v for x in workspaces for k, v in x.code().items()}
            code = {_QUESTION: question} | code if question else code
            changed = folder.other_code(code) if folder.runs() else ""
            if changed == _QUESTION:
                self.start_afresh("answer another question")
            elif changed:
                self.start_afresh(f"were made before a file changed ({changed})")
            elif changed is None and self.answers:
                self.start_afresh("may be of other code")
            folder.keep_code(code)
            recorder.begin(self.experiment, self.base)
            yield recorder


@contextmanager
def opened(
    experiment: Experiment, base: Path, output: Path, progress: Progress, *, answers: bool = True
) -> Iterator[Recording]:
    """``base`` is what each variant's ``cwd`` starts from."""
    in_git = {variant.name: variant for variant in experiment.variants if variant.git}
    revisions = {
        name: resolve(variant.git, working_folder(variant, base), leaving_out=output)
        for name, variant in in_git.items()
    }
    for line in revisions_in_words(revisions):
        progress.say(line)
    # A branch that has moved on is a different experiment.
    exact = [
        structs.replace(v, git=revisions[v.name].hash) if v.git else v for v in experiment.variants
    ]
    experiment = structs.replace(experiment, variants=exact)
    with claimed(output) as folder:
        recording = Recording(experiment, revisions, base, folder, progress, answers)
        if (setting := folder.other_setting(experiment)) or not folder.runs():
            recording.start_afresh(f"are of a different experiment, with another {setting}")
        elif folder.own(_FINISHED).exists():
            recording.start_afresh("are of a finished recording")
        yield recording


@dataclass
class Output:
    """``is_wanted`` says that there is a reason to go back to the runs, such as an error's log."""

    path: Path
    is_wanted: bool


@contextmanager
def output_folder(
    given: str | os.PathLike[str] | None, command: str, progress: Progress
) -> Iterator[Output]:
    """The user's folder, or else a temporary one, which stays only if it is wanted."""
    path = Path(tempfile.mkdtemp(prefix=f"rbstats-{command}-") if given is None else given)
    try:
        yield (output := Output(path, given is not None))
    except KeyboardInterrupt:
        if given is None:
            progress.say(f"To resume, add {option('output', str(path))}.")
        raise
    finally:
        if given is None and not any(path.iterdir()):
            path.rmdir()
    if output.is_wanted:
        progress.say(f"The runs are in {path}, and their experiment file and logs in its .rbstats.")
    else:
        shutil.rmtree(path)
