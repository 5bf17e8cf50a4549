import json
from typing import Any

import click

from lastcall.cli import looking, options, process, settings
from lastcall.cli.render import costs as cost_tables
from lastcall.cli.render import terminal
from lastcall.errors import InputError
from lastcall.library import costs
from lastcall.library.classify import UnreadablePodsError
from lastcall.library.report import Report, place_of


def _prices(words: tuple[str, ...]) -> dict[str, float]:
    prices: dict[str, float] = {}
    for word in words:
        resource, _, price = word.partition("=")
        if resource in prices:
            raise InputError(f"--price names {resource} twice")
        try:
            prices[resource] = float(price)
        except ValueError:
            raise InputError(f"--price is {word[:400]!r}, but must be RESOURCE=PER_HOUR, such as cpu=0.04") from None
    return costs.check_prices(prices)


@click.command()
@looking.object_flags
@looking.since_flag
@click.option("--by", default="namespace", metavar="GROUP", help="namespace, finding, node, workload or label:KEY.")
@click.option(
    "--price",
    "prices",
    multiple=True,
    metavar="RESOURCE=PER_HOUR",
    help="What an hour of a core, a GiB or one of anything else costs, such as nvidia.com/gpu=2.5. Repeatable.",
)
@options.output_option("table", "json", "csv", "html")
@settings.installation_flag
@options.namespace_selector_flag
@settings.flags
@options.connection_flags
def report(**values: Any) -> None:
    """Add up what stuck work has held, by group, dearest first. Changes nothing.

    With no history, it adds up what is stuck now.
    """
    by, prices, output = costs.check_grouping(values["by"]), _prices(values["prices"]), values["output"]
    with process.unfinished_if_interrupted():
        past, look = looking.take_a_look_back(values, settings.overrides(values), or_the_present=True)
    whole = Report.of(past, look, values["since"], by, prices, where=place_of(look, is_saved=bool(values["files"])))

    if output == "table":
        terminal.show(cost_tables.table(whole))
    elif output == "html":
        from lastcall.cli.render.page import page

        terminal.show_data(page(whole, unreadable=len(look.complaints)), output)
    else:
        rows = [row.to_dict() for row in whole.rows]
        terminal.show_data(cost_tables.as_csv(whole) if output == "csv" else json.dumps(rows, indent=2), output)
        for remark in cost_tables.remarks(whole):
            terminal.note(remark)
    if look.complaints:
        raise UnreadablePodsError(look.complaints, [])
