"""Runs the tutorials and the how-to pages, and shows what each block prints and draws.

A page's blocks run in order, in one empty folder. A block that opens with a file's name in a
comment is saved as that file. Any other `python` or `bash` block is run, while `py` and `sh` are
only shown. Each PNG that a block writes appears under it. tests/test_docs.py runs the other pages.
"""

import base64
import contextlib
import io
import re
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

from docutils import nodes
from sphinx.util import logging

FOLDERS = ("docs/tutorials/", "docs/how-to/")


def run(block, page, namespace):
    """Run one block, and return what it printed."""
    code, printed = block.astext(), io.StringIO()
    if file := re.match(r"# (\w+\.\w+)\n", code):
        Path(file[1]).write_text(code + "\n", encoding="utf-8")
    elif block.get("language") == "python":
        with contextlib.redirect_stdout(printed):
            exec(compile("\n" * block.line + code, page, "exec"), namespace)
    elif block.get("language") == "bash":
        printed.write(subprocess.check_output(["bash", "-euc", code], encoding="utf-8"))
    return printed.getvalue().rstrip()


def picture(file):
    data = base64.b64encode(file.read_bytes()).decode()
    return nodes.image(uri=f"data:image/png;base64,{data}", alt=file.name, classes=["drawn"])


def show_results(app, doctree):
    page = app.env.docname
    if not page.startswith(FOLDERS):
        return
    namespace, shown = {"__name__": "__main__"}, set()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for block in list(doctree.findall(nodes.literal_block)):
            try:
                text = run(block, page, namespace).replace(folder, "/your/folder")
            except Exception:
                logging.getLogger(__name__).warning(traceback.format_exc(), location=block)
                app.env.note_reread()
                return
            results = [nodes.literal_block(text, text, language="text", classes=["printed"])]
            drawn = sorted({*Path().glob("*.png")} - shown)
            shown.update(drawn)
            after = block.parent.index(block) + 1
            block.parent[after:after] = [*(results if text else []), *map(picture, drawn)]


def setup(app):
    sys.path.append("")  # as in a notebook, a page can import the files that it saves
    app.connect("doctree-read", show_results, priority=400)  # before Sphinx collects the images
