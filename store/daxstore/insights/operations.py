"""UpdateContributorInsights, DescribeContributorInsights and ListContributorInsights."""

from msgspec.structs import replace

from daxstore.core.read_view import ReadView
from daxstore.core.transaction import Transaction
from daxstore.protocol.model.errors import ResourceNotFoundException
from daxstore.protocol.model.members import Members, first_page, present
from daxstore.protocol.model.table import Insights, Table
from daxstore.protocol.model.times import seconds
from daxstore.protocol.requests import insights as requests
from daxstore.tables.lookup import changeable_table, global_indexes, managed_table


def update(txn: Transaction, request: requests.UpdateContributorInsights) -> object:
    table, name = changeable_table(txn, request.table_name), request.index_name
    _find(table, name)
    enables = request.contributor_insights_action == "ENABLE"
    insights = Insights(request.contributor_insights_mode if enables else None, txn.now())
    if name is None:
        txn.put_table(replace(table, insights=insights))
    else:
        index = replace(table.indexes[name], insights=insights)
        txn.put_table(table.with_indexes(table.indexes | {name: index}))
    status = "ENABLING" if enables else "DISABLING"
    return _summary(table, name, insights) | {"ContributorInsightsStatus": status}


def describe(read_view: ReadView, request: requests.DescribeContributorInsights) -> object:
    table, name = managed_table(read_view, request.table_name), request.index_name
    insights = _find(table, name)
    return _summary(table, name, insights) | present(
        ContributorInsightsRuleList=_rules(table, name, insights) if insights.mode else None,
        LastUpdateDateTime=seconds(insights.changed),
    )


def list_insights(read_view: ReadView, request: requests.ListContributorInsights) -> object:
    """The NextToken is the names of the last table and index."""
    given = request.table_name
    tables = read_view.tables() if given is None else [managed_table(read_view, given)]
    enabled = {
        f"{table.name} {name or ''}": _summary(table, name, insights)
        for table in tables
        for name, insights in table.enabled_insights()
    }
    places = sorted(place for place in enabled if place > request.next_token)
    page, more = first_page(places, request.max_results or 100)
    return present(
        ContributorInsightsSummaries=[enabled[place] for place in page],
        NextToken=page[-1] if more else None,
    )


def _find(table: Table, name: str | None) -> Insights:
    if name is None:
        return table.insights
    if name not in global_indexes(table):
        raise ResourceNotFoundException(
            f"Requested resource not found: Index: {name} not found for table: {table.name}"
        )
    return table.indexes[name].insights


def _summary(table: Table, name: str | None, insights: Insights) -> Members:
    return present(
        TableName=table.name,
        IndexName=name,
        ContributorInsightsStatus="ENABLED" if insights.mode else "DISABLED",
        ContributorInsightsMode=insights.mode,
    )


def _rules(table: Table, name: str | None, insights: Insights) -> list[str]:
    """CloudWatch's names for the rules: by partition or sort key, used or throttled."""
    key = (table.schema if name is None else table.schema.indexes[name]).key
    subject = "-".join(filter(None, [table.name, name]))[:80]
    return [
        f"DynamoDBContributorInsights-{part}{event}-{subject}-{(insights.changed or 0) // 1000}"
        for event in ("T" if insights.mode == "THROTTLED_KEYS" else "CT")
        for part in (("PK", "SK") if key.sort else ("PK",))
    ]
