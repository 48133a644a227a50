"""Writes docs/reference/ from the public names' docstrings, and links their mentions to it."""

import functools
import inspect
import re
import sys
import textwrap
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.ext.napoleon import Config, NumpyDocstring

import sweeplab as sl
from sweeplab import views
from sweeplab.contract import spec_of

# A name belongs to the longest of these that begins its module's name.
TOPICS = {
    "Prices": ["prices"],
    "Fitting the Chiarella model": [
        "analyses.chiarella.calibration",
        "analyses.chiarella.assessment",
        "analyses.dynamics.draws",
        "analyses.modality",
    ],
    "Many assets": ["analyses.universe", "exploration.screen"],
    "Simulating the Chiarella model": ["analyses.chiarella"],
    "Your own model": ["analyses"],
    "Chartists and fundamentalists": ["analyses.switching"],
    "Sweeps and cubes": [""],
    "Sensitivity and simulated moments": ["exploration", "analyses.stylised_facts"],
    "Plots and reports": ["views"],
}
STYLE = Config(napoleon_use_param=False, napoleon_use_rtype=False, napoleon_use_ivar=True)


@sl.continuous_model(states={"NAME": 0.0}, shocks=["dw"])
def stand_in(NAME, dt, dw, *, PARAMETER):
    """Each model makes its own analyses, so those of this one stand for all."""
    return {"NAME": PARAMETER * dt + dw}


METHODS = [n for n, m in vars(sl.Model).items() if isinstance(m, functools.cached_property)]
PUBLIC = {
    **{name: getattr(sl, name) for name in sl.__all__ if name != "models"},
    **{f"Model.{name}": getattr(stand_in, name) for name in METHODS},
    **{f"models.{name}": getattr(sl.models, name) for name in sl.models.__all__},
    **{f"views.{name}": getattr(views, name) for name in views.__all__},
}


def topic_of(subject):
    module = subject.__module__.removeprefix("sweeplab.")
    starts = [(len(s), topic) for topic in TOPICS for s in TOPICS[topic] if module.startswith(s)]
    return max(starts)[1]


def docstring_of(name, subject):
    if isinstance(subject, sl.Model):
        modules = (m for n, m in sys.modules.items() if n.startswith(sl.models.__name__ + "."))
        module = next(m for m in modules if vars(m).get(name.partition(".")[2]) is subject)
        return f"{inspect.getdoc(module)}\n\n::\n\n{textwrap.indent(repr(subject), '    ')}"
    # To reStructuredText, an absolute value such as |a| would be a substitution.
    return re.sub(r"(?<=[\s(])\|(?=\w)", r"\\|", inspect.getdoc(subject) or "")


def signature_of(function):
    """Without annotations, since the docstring gives the types in a reader's words."""
    parameters = inspect.signature(function).parameters.values()
    shown = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(shown))


def entry(name, subject):
    body = str(NumpyDocstring(docstring_of(name, subject), STYLE))
    if isinstance(subject, property | sl.Model):
        heading = f"py:attribute:: {name}"
    elif not inspect.isclass(subject):
        heading = f"py:function:: {name}{signature_of(subject)}"
    elif issubclass(subject, Exception):
        heading = f"py:exception:: {name}"
    else:
        heading = f"py:class:: {name}{signature_of(subject)}"
        for own, member in vars(subject).items():
            if own[0] != "_" and (isinstance(member, property) or inspect.isfunction(member)):
                body += "\n\n" + entry(own, member)
    return f".. {heading}\n\n{textwrap.indent(body, '   ')}\n"


def page(title, body):
    return f"{title}\n{'=' * len(title)}\n\n{body}"


def topic_page(topic):
    names = [name for name, subject in PUBLIC.items() if topic_of(subject) == topic]
    lines = [".. list-table::", "   :widths: auto", ""]
    for name in names:
        summary = " ".join(docstring_of(name, PUBLIC[name]).partition("\n\n")[0].split())
        lines += [f"   * - :py:obj:`{name} <sweeplab.{name}>`", f"     - {summary}"]
    lines += ["", ".. toctree::", "   :hidden:", "", *(f"   sweeplab.{name}" for name in names)]
    return page(topic, "\n".join(lines) + "\n") if names else None


def write_pages(app):
    pages = {f"topic-{number}": topic_page(topic) for number, topic in enumerate(TOPICS, 1)}
    for name, subject in PUBLIC.items():
        body = ".. py:currentmodule:: sweeplab\n\n" + entry(name, subject)
        pages[f"sweeplab.{name}"] = page(name, body)
    folder = Path(app.srcdir, "docs/reference")
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        if old.read_text(encoding="utf-8") != pages.get(old.stem):
            old.unlink()
    for name, text in pages.items():  # a file that is left alone is not built again
        if text and not (file := folder / f"{name}.rst").exists():
            file.write_text(text, encoding="utf-8")


@functools.cache
def mentions():
    """How a page may name each public thing. A bare `draws` or `phase` can mean something else."""
    functions = [subject for subject in PUBLIC.values() if inspect.isfunction(subject)]
    taken = {n for f in functions for n in [*inspect.signature(f).parameters, *spec_of(f).results]}
    bare = {name.removeprefix("views."): name for name in PUBLIC}
    clear = {word: name for word, name in bare.items() if word not in {*taken, *METHODS}}
    return clear | {f"sl.{n}": n for n in PUBLIC} | {n: n for n in PUBLIC if "." in n}


def link_mentions(app, doctree):
    for code in list(doctree.findall(nodes.literal)):
        name = mentions().get(code.astext())
        if name and isinstance(code.parent, nodes.paragraph):
            link = addnodes.pending_xref(
                refdomain="py", reftype="obj", reftarget=f"sweeplab.{name}"
            )
            code.parent.replace(code, link)
            link.append(code)


def setup(app):
    app.connect("builder-inited", write_pages)
    app.connect("doctree-read", link_mentions)
