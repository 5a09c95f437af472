use steward_sdk::{Act, Answer, Clarify, Json, Round, testing::START};

use super::*;

#[test]
fn outcomes_take_precedence_in_order_and_rounds_end() {
    let mut rules = rules(
        r#"rule = [
            { then = "allow" },
            { then = "ask", action = "Ask*" },
            { then = "wait", seconds = 5 },
            { then = "wait", seconds = 9 },
            { then = "review", queue = "q" },
            { then = "review", queue = "q", action = "AskTwice" },
            { then = "clarify", message = "Why?" },
            { then = "clarify", message = "When?", options = ["now"] },
            { then = "deny", action = "Never" },
        ]"#,
    );
    assert_eq!(rules.lookback(), None);
    assert_eq!(verdict(&mut rules, &tool("Never", json!({}))), "deny");
    for (action, reviews, last) in [("Plain", 1, "allow"), ("AskTwice", 2, "ask")] {
        let request = tool(action, json!({}));
        assert_eq!(rules.decide(&request).unwrap().verdict, Verdict::Clarify("Why?".into()));
        assert_eq!(verdict(&mut rules, &request.clone().with_round(Round::TimedOut)), "deny");
        let request = request.with_reply("Why?", "Because.");
        assert_eq!(
            rules.decide(&request).unwrap().verdict,
            Verdict::Clarify(Clarify::new("When?").options(["now"]))
        );
        let mut request = request.with_reply("When?", "now");
        assert_eq!(verdict(&mut rules, &request.clone().with_review("q", Answer::Deny)), "deny");
        for _ in 0..reviews {
            assert_eq!(verdict(&mut rules, &request), "review");
            request = request.with_review("q", Answer::Allow);
        }
        assert_eq!(rules.decide(&request).unwrap().verdict, Verdict::Wait(9));
        let request = request.with_round(Round::Waited(9));
        assert_eq!(verdict(&mut rules, &request), last);
        assert_eq!(verdict(&mut rules, &request.with_round(Round::Revised)), "clarify");
    }
}

#[test]
fn a_rule_that_starts_to_match_between_rounds_gets_its_own() {
    let mut rules = rules(
        r#"default = "allow"
        rule = [
            { then = "review", queue = "q", message = "Busy.", rate = { limit = 1, window = 60 } },
            { then = "review", queue = "q", message = "Slow.", action = "Slow" },
        ]"#,
    );
    let reviewed = tool("Slow", json!({})).with_review("q", Answer::Allow);
    assert!(rules.decide(&reviewed).unwrap().is_allow());
    assert_eq!(verdict(&mut rules, &tool("Quick", json!({}))), "allow");
    assert!(
        matches!(rules.decide(&reviewed).unwrap().verdict, Verdict::Review(review) if review.note == "Busy.")
    );
}

#[test]
fn an_unknown_act_is_never_allowed() {
    let mut request = tool("T", json!({}));
    request.act = Act::Other(Json::default());
    assert_eq!(
        verdict(&mut rules("default = 'allow'\nrule = [{ then = 'allow' }]"), &request),
        "ask"
    );
    assert_eq!(verdict(&mut rules("rule = [{ then = 'deny' }]"), &request), "deny");
}

#[test]
fn a_second_address_cannot_hide() {
    let mut rules = rules(
        r#"[[rule]]
        then = "allow"
        when."parameters" = { only_keys = ["to", "cc"] }
        when."parameters.to" = "*@acme.example"
        when."parameters.cc" = { is = "*@acme.example", if_missing = true }"#,
    );
    let bob = "bob@acme.example";
    assert_eq!(verdict(&mut rules, &tool("SendEmail", json!({ "to": bob }))), "allow");
    assert_eq!(
        verdict(&mut rules, &tool("SendEmail", json!({ "to": [bob, bob], "cc": [] }))),
        "allow"
    );
    assert_eq!(
        verdict(&mut rules, &tool("SendEmail", json!({ "to": bob, "bcc": "eve@evil.example" }))),
        "ask"
    );
    for hidden in [
        json!([bob, "eve@evil.example"]),
        json!({ "address": "eve@evil.example" }),
        json!("eve@evil.example,bob@acme.example"),
        json!("eve@evil.example bob@acme.example"),
        json!("eve@evil.example\r\nCc: bob@acme.example"),
        json!("eve@evil.example <bob@acme.example>"),
        json!("bob@acme.example <eve@evil.example>"),
        json!("\"eve@evil.example\"@acme.example"),
        json!("eve%evil.example@acme.example"),
        json!("eve＠evil.example，bob@acme.example"),
    ] {
        for parameters in [json!({ "to": hidden }), json!({ "to": bob, "cc": hidden })] {
            assert_eq!(verdict(&mut rules, &tool("SendEmail", parameters)), "ask", "{hidden}");
        }
    }
}

#[test]
fn a_justification_must_agree_with_the_r3_document() {
    let mut rules = rules(
        "default = 'allow'\n[[rule]]\nthen = 'deny'\nunless = { justification = { addresses_in = 'r3.parameters.to' } }",
    );
    for (to, justification, expected) in [
        (json!("bob@acme.example"), "Send the report to Bob@acme.example.", "allow"),
        (json!(["bob@acme.example"]), "Send the report.", "allow"),
        (json!("eve@evil.example"), "Send the report to bob@acme.example.", "deny"),
        (json!("jimbob@acme.example"), "Send the report to <bob@acme.example>", "deny"),
        (json!({ "s256": "digest" }), "Send the report to bob@acme.example.", "deny"),
    ] {
        let request = Request::auth_token("https://mail.example", [])
            .with_r3(json!({ "parameters": { "to": to } }));
        assert_eq!(
            verdict(&mut rules, &request.with_justification(justification)),
            expected,
            "{to}"
        );
    }
}

#[test]
fn only_what_is_always_allowed_is_pre_approved() {
    let text = r#"rule = [
        { then = "allow", action = ["Search", "DeleteTemp", "Read", "Pay", "Send"] },
        { then = "allow", action = "Small", when = { "parameters.n" = 1 } },
        { then = "deny", action = "Delete*" },
        { then = "deny", action = "Pay", rate = { limit = 9, window = 60 } },
        { then = "deny", action = "Send", after = { action = "Read", window = 60 } },
        { then = "deny", act = "auth_token", resource = "https://bank.example" },
    ]"#;
    let tools =
        ["Search", "Search", "Small", "DeleteTemp", " deleteAll", "Pay", "Send", "Read", "Other"];
    let proposal = Request::proposal("Go.", tools, ["https://a.example", "https://bank.example"]);
    let proposed = asked(rules(text).decide(&proposal).unwrap()).grant;
    assert_eq!((tool_names(&proposed), proposed.resources.len()), (vec!["Search"], 0));
    let as_guardrail =
        granted(rules(&format!("default = 'allow'\n{text}")).decide(&proposal).unwrap());
    assert_eq!(tool_names(&as_guardrail), ["Search", "Small", "Other"]);
    assert_eq!(as_guardrail.resources, ["https://a.example"]);
}

#[test]
fn the_narrowest_terms_apply() {
    let mut rules = rules(
        r#"rule = [
            { then = "allow", keep_scopes = ["*.read", "list"], lifetime = "1h" },
            { then = "allow", keep_scopes = "*.*", lifetime = 60, when = { "person.attributes.intern" = true } },
        ]"#,
    );
    let token = Request::auth_token("https://a.example", ["a.read", "A.READ", "a.write", "list"]);
    assert_eq!(
        granted(rules.decide(&token).unwrap()),
        Grant::new().scopes(["a.read"]).expires_at(START + 60)
    );
    let staff = token.with_attributes(json!({ "intern": false }));
    assert_eq!(
        granted(rules.decide(&staff).unwrap()),
        Grant::new().scopes(["a.read", "list"]).expires_at(START + 3600)
    );
    assert_eq!(verdict(&mut rules, &Request::auth_token("https://a.example", ["a.write"])), "deny");
    assert_eq!(granted(rules.decide(&tool("T", json!({}))).unwrap()), Grant::new());
}

#[test]
fn a_choice_never_settles_another_rules_ask() {
    let text = r#"rule = [
        { then = "ask", action = "Pay", choice = { label = "Small", when = { "parameters.n" = { below = 10 } } } },
        { then = "ask", when = { "parameters.odd" = { is = true, if_missing = false } } },
        { then = "ask", action = ["Pay", "Plain"] },
    ]"#;
    let choices = |text: &str, action, parameters| {
        asked(rules(text).decide(&tool(action, parameters)).unwrap()).choices
    };
    let small = choices(text, "Pay", json!({ "n": 9 })).unwrap();
    assert_eq!(small[0].label, "Small");
    assert_eq!(choices(text, "Plain", json!({})), None);
    for (action, parameters) in [
        ("Pay", json!({ "n": 10 })),
        ("Pay", json!({})),
        ("Pay", json!({ "n": 9, "odd": true })),
        ("Plain", json!({ "odd": true })),
    ] {
        assert_eq!(choices(text, action, parameters), Some(Vec::new()));
    }
    assert_ne!(
        choices(&text.replace("10", "99"), "Pay", json!({ "n": 9 })).unwrap()[0].covers,
        small[0].covers
    );
}
