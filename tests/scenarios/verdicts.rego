package steward

decision := payment if input.action == "Pay"

# Arithmetic on anything but a number is an error, where a comparison would not be.
amount := input.parameters.amount * 1

payment := {"verdict": "deny", "reason": "Payments stop at $1,000."} if {
	amount > 1000
} else := {"verdict": "ask", "summary": "The agent wants to pay more than $100."} if {
	amount > 100
} else := "allow" if {
	amount >= 0
}

opening := {
	"Share": {"verdict": "clarify", "question": "Who is it for?"},
	"Deploy": {"verdict": "review", "queue": "operations"},
	"Delete": {"verdict": "wait", "seconds": 60},
}

decision := opening[input.action] if count(input.rounds) == 0

decision := "allow" if input.rounds[0].kind in {"clarified", "waited"}

decision := input.rounds[0].answer if input.rounds[0].kind == "reviewed"

decision := "deny" if input.rounds[0].kind == "timed_out"

decision := {"verdict": "allow", "grant": grant} if {
	input.resource == "https://calendar.example"
	grant := {"scopes": ["calendar.read"], "expires_at": input.now + 3600}
}
