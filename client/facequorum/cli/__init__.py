"""The command line. Commands import what they need when they run, so `--help` is quick and needs no server extras."""

import io
import os
import sys

import click

from . import calibration, cluster, devices, feedback, gallery, recognition, records, server, watch
from .output import explain, report_error


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="facequorum")
def cli() -> None:
    """Self-hosted face recognition by a committee of experts.

    Exit status: 0 done, 1 no match (verify), 2 error.
    """


for module in (server, gallery, recognition, feedback, watch, calibration, records, devices, cluster):
    for command in module.COMMANDS:
        cli.add_command(command)


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    if sys.argv[1:2] not in (["background"], ["evaluate"]):  # elsewhere matrices are small, and idle BLAS threads spin
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(cli.main(standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except click.Abort:
        sys.exit(130)
    except Exception as error:  # left alone, it would exit with 1, which means "no match"
        report_error(*explain(error))
    sys.exit(2)
