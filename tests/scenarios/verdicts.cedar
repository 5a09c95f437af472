permit (principal, action == Action::"permission", resource == Tool::"Pay");

@then("ask")
@message("The agent wants to pay more than $100.")
forbid (principal, action, resource == Tool::"Pay")
when { context.parameters.amount > 100 };

@message("Payments stop at $1,000.")
forbid (principal, action, resource == Tool::"Pay")
when { context.parameters.amount > 1000 };

@then("clarify")
@message("Who is it for?")
permit (principal, action, resource == Tool::"Share");

@then("review")
@queue("operations")
permit (principal, action, resource == Tool::"Deploy");

@then("wait")
@seconds("60")
permit (principal, action, resource == Tool::"Delete");

@scopes("calendar.read")
@lifetime("3600")
permit (principal, action == Action::"auth_token", resource == Resource::"https://calendar.example");
