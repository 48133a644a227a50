"""Renders equations as MathML while the site is built, so that a reader needs no script or network.

LaTeX that docutils cannot convert is a warning, and so fails the build.
"""

import re

from docutils import nodes
from docutils.utils.math import MathError
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.util import logging


def render(writer, node):
    is_block = isinstance(node, nodes.math_block)
    # docutils would read \frac12 as twelve over whatever follows, and lacks \texttt.
    latex = re.sub(r"(?<=frac)(\d)(\d)", r"{\1}{\2}", node.astext().strip())
    latex = latex.replace(r"\texttt", r"\mathtt")
    try:
        mathml = tex2mathml(latex, as_block=is_block)
    except MathError as error:
        logging.getLogger(__name__).warning(f"In {latex}: {error}", location=node)
    else:
        # LaTeX puts a thin space round a name such as tanh, and browsers do not.
        mathml = re.sub(r"<mi>(?=[a-zA-Z]{2})", '<mi class="function">', mathml)
        writer.body.append(f'<div class="equation">{mathml}</div>' if is_block else mathml)
    raise nodes.SkipNode


def setup(app):
    app.add_html_math_renderer("mathml", (render, None), (render, None))
