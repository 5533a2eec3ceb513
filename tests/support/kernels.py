"""A real ipykernel, and what the Jupyter extension makes of its outputs."""

import re

from jupyter_client.manager import run_kernel


def kernel_outputs(cells, **options):
    """For each cell, the contents of its errors and of what it wrote to stderr."""
    with run_kernel(**options) as kernel:
        for cell in cells:
            messages = []
            kernel.execute_interactive(cell, output_hook=messages.append, timeout=120)
            contents = [message["content"] for message in messages]
            yield [c for c in contents if "traceback" in c or c.get("name") == "stderr"]


def as_text(outputs):
    return "".join(x.get("text") or "\n" + "\n".join(x["traceback"]) + "\n" for x in outputs)


def with_the_files_name(text, path):
    """As the interactive window's `tracebackFormatter.ts` rewrites the frames of IPython 8.

    The line stays that of the cell, and the function is dropped. The colours of IPython 9 do not
    fit its pattern, so there the frames stay as they are.
    """
    plain = re.sub(r"\x1b\[[\d;]*m", "", text)
    return re.sub(r"(?m)^Cell In\[\d+\], line (\d+).*", lambda x: f"File {path}:{x[1]}", plain)
