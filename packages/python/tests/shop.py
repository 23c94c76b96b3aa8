"""What the tests share: a shop, and ways to read its record."""

from sharedos import Kernel, Need, Rule, at_most, tool

BIG = Rule("big-refunds", ask=True, tools=["shop.refund"], unless_arguments=at_most(total=50))


@tool("shop.refund", needs=Need("refund", "orders:/{order}", amount="total"))
def refund(order: str, total: float = 1) -> str:
    """Refund an order."""
    return f"refunded {total}"


def desk(*tools, store=None, tenant_id="acme", **options):
    """The tenant and a session of a kernel in which agent:desk may call each `job.*` tool."""
    acme = Kernel(store, tools=tools, **options).tenant(tenant_id, owner="human:ana")
    acme.grant("agent:desk", "call", "job:/tools")
    return acme, acme.session("agent:desk", "ticket-88")


def endings(tenant):
    return [(it.outcome, it.code) for it in tenant.events() if it.type == "tool.invoked"]
