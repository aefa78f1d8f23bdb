"""Execute the notebooks in place, leaving out whatever would differ from one run to the next."""

from __future__ import annotations

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from rbstats.read.storage.files import write_file

HERE = Path(__file__).resolve().parent
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}


def execute(path: Path) -> str:
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(
        notebook,
        kernel_name="python3",
        timeout=300,
        extra_arguments=["--log-level=ERROR"],
        record_timing=False,
        coalesce_streams=True,
        resources={"metadata": {"path": str(HERE)}},
    ).execute()
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        if cell.cell_type == "code":  # Warnings name this machine's paths.
            cell.outputs = [each for each in cell.outputs if each.get("name") != "stderr"]
    write_file(path, (nbformat.writes(notebook) + "\n").encode())
    return path.name


if __name__ == "__main__":
    paths = [Path(name) for name in sys.argv[1:]] or sorted(HERE.glob("[0-9][0-9]-*.ipynb"))
    with ProcessPoolExecutor(2) as pool:
        for name in pool.map(execute, paths):
            print(f"Executed {name}")
