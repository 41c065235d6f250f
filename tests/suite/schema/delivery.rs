//! Every value that passes validation reaches the fn.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use omni_mcp::prelude::*;
use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, json};

use super::{
    tool::{Data, TestTool},
    types::{Internal, One, Point, Target},
};

/// Its schema allows zero, which its `Deserialize` rejects.
#[data]
#[serde(try_from = "u32")]
struct Cents(u32);

impl TryFrom<u32> for Cents {
    type Error = &'static str;

    fn try_from(cents: u32) -> Result<Self, Self::Error> {
        if cents > 0 { Ok(Self(cents)) } else { Err("cents must be positive") }
    }
}

#[data]
#[serde(untagged)]
enum Refund {
    Partial { order: String, cents: Cents },
    Full { order: String },
}

/// `Small` takes the place of `Large` only for a small `x`.
#[data]
#[serde(untagged)]
enum Overlapping {
    Small { x: u8 },
    Large { x: u32, note: String },
}

#[data]
struct Range {
    from: NaiveDate,
    to: NaiveDate,
    cents: Option<Cents>,
}

#[data]
struct Purge {
    note: Option<String>,
    #[serde(flatten)]
    range: Option<Range>,
}

#[data]
#[serde(untagged)]
enum PointOrList {
    Point(Point),
    List(Vec<i32>),
}

#[test]
fn untagged_variant_that_ignores_a_key_is_rejected() {
    let tool = TestTool::with_input::<One<Vec<Overlapping>>>();
    let valid = json!({ "v": [{ "x": 1 }, { "x": 300, "note": "a" }] });
    assert_eq!(tool.assert_accepted(&valid), valid);
    assert_eq!(
        tool.get_errors(json!({ "v": [{ "x": 1 }, { "x": 1, "note": "a" }] })),
        ["/v/1/note: would be ignored, as the object matches a form without this key"]
    );
}

#[test]
fn rejected_value_does_not_select_another_variant() {
    let tool = TestTool::with_input::<Refund>();
    for valid in [json!({ "order": "O_17" }), json!({ "order": "O_17", "cents": 500 })] {
        assert_eq!(tool.assert_accepted(&valid), valid);
    }
    assert_eq!(
        tool.get_errors(json!({ "order": "O_17", "cents": 0 })),
        [r#"/cents: this or a related value was refused: "cents must be positive""#]
    );
}

#[test]
fn flattened_option_is_complete_or_absent() {
    let tool = TestTool::with_input::<Purge>();
    assert_eq!(tool.assert_accepted(json!({ "note": "a" })), json!({ "note": "a" }));
    let complete = json!({ "note": null, "from": "2026-01-01", "to": "2026-01-02", "cents": 1 });
    assert_eq!(tool.assert_accepted(&complete), complete);
    assert_eq!(
        tool.get_errors(json!({ "from": "2026-01-01" })),
        [r#"/to: missing; it is required when "from" is given"#]
    );
    assert_eq!(tool.get_error_paths(json!({ "cents": 1 })), ["/from"]);
    let errors = tool.get_errors(json!({ "from": "2026-01-01", "to": "2026-01-02", "cents": 0 }));
    assert!(errors[0].contains("cents must be positive"), "{errors:?}");
    assert_eq!(
        TestTool::with_input::<One<BTreeMap<String, Vec<Purge>>>>()
            .get_error_paths(json!({ "v": { "a": [{}, { "to": "2026-01-01" }] } })),
        ["/v/a/1/from"]
    );
}

#[test]
fn list_is_never_read_as_struct() {
    let tool = TestTool::with_input::<One<PointOrList>>();
    assert_eq!(tool.assert_accepted(json!({ "v": [1, 2, 3] })), json!({ "v": [1, 2, 3] }));
    assert_eq!(tool.get_error_paths(json!({ "v": [1, 2] })), ["/v"]);
}

#[test]
fn earlier_variant_never_gets_value_beyond_its_limits() {
    #[data]
    #[serde(untagged)]
    enum Payment {
        Automatic {
            #[schemars(range(max = 5))]
            cents: u32,
        },
        Reviewed {
            cents: u32,
        },
        Code(#[schemars(length(max = 2))] String),
        Text(String),
    }
    #[data]
    #[serde(untagged)]
    enum SelfChecking {
        Small(u8),
        Large(u64),
        Id(uuid::Uuid),
        Letter(char),
        Text(String),
        Pair([u8; 2]),
        List(Vec<u8>),
    }
    let tool = TestTool::with_input::<One<Payment>>();
    tool.assert_accepted(json!({ "v": { "cents": 5 } }));
    assert_eq!(tool.get_error_paths(json!({ "v": { "cents": 6 } })), ["/v"]);
    assert_eq!(tool.get_error_paths(json!({ "v": "abc" })), ["/v"]);
    let tool = TestTool::with_input::<One<SelfChecking>>();
    for value in [json!(300), json!("abc"), json!([1]), json!([1, 2, 3])] {
        assert_eq!(tool.assert_accepted(json!({ "v": value }))["v"], value);
    }
}

#[test]
fn limits_are_checked_beside_errors_that_serde_discards() {
    #[data]
    #[serde(untagged)]
    enum Size {
        Small(u8),
        Medium(#[schemars(range(max = 1000))] u32),
        Large(u64),
    }
    #[data]
    #[serde(untagged)]
    enum Payment {
        Automatic {
            before: Size,
            #[schemars(range(max = 5))]
            cents: u32,
            after: Size,
        },
        Reviewed {
            before: Size,
            cents: u32,
            after: Size,
        },
    }
    #[data]
    #[serde(untagged)]
    enum Position {
        Near { x: u8, y: u8 },
        Far { x: u64, y: u64 },
        Plane([u8; 2]),
        Space([u8; 3]),
        Short(#[schemars(length(max = 4))] Vec<u8>),
        Long(Vec<u8>),
    }
    let sizes = TestTool::with_input::<One<Vec<Size>>>();
    sizes.assert_accepted(json!({ "v": vec![300; 5000] }));
    assert_eq!(sizes.get_error_paths(json!({ "v": [300, 5000] })), ["/v/1"]);

    let payments = TestTool::with_input::<Payment>();
    payments.assert_accepted(json!({ "before": 300, "cents": 5, "after": 300 }));
    assert_eq!(payments.get_error_paths(json!({ "before": 300, "cents": 6, "after": 300 })), [""]);

    let positions = TestTool::with_input::<One<Position>>();
    for valid in [json!({ "x": 300, "y": 300 }), json!([1, 2, 3]), json!([1, 2, 3, 4])] {
        assert_eq!(positions.assert_accepted(json!({ "v": valid }))["v"], valid);
    }
    assert_eq!(positions.get_error_paths(json!({ "v": [1, 2, 3, 4, 5] })), ["/v"]);
}

#[test]
fn earlier_float_variant_never_rounds_an_integer() {
    #[data]
    #[serde(untagged)]
    enum Amount {
        Float(f64),
        Integer(i64),
        Single { x: f32 },
        Exact { x: u32 },
    }
    let tool = TestTool::with_input::<One<Amount>>();
    for exact in [json!(1_i64 << 60), json!(16_777_217), json!(0.1), json!({ "x": 16_777_216 })] {
        tool.assert_accepted(json!({ "v": exact }));
    }
    assert_eq!(
        tool.get_errors(json!({ "v": -9_007_199_254_740_993_i64 })),
        ["/v: would be read as a float, and rounded"]
    );
    assert_eq!(tool.get_error_paths(json!({ "v": { "x": 16_777_217 } })), ["/v/x"]);
}

#[test]
fn nested_struct_with_no_fields_rejects_keys() {
    #[data]
    struct Nothing {}
    let tool = TestTool::with_input::<One<Nothing>>();
    assert_eq!(tool.assert_accepted(json!({ "v": {} })), json!({ "v": {} }));
    assert_eq!(tool.get_error_paths(json!({ "v": { "a": 1 } })), ["/v/a"]);
}

#[test]
fn tagged_struct_is_not_read_as_another() {
    #[data]
    #[serde(tag = "kind")]
    struct Credit {
        x: u8,
    }
    #[data]
    #[serde(tag = "kind")]
    struct Debit {
        x: u8,
    }
    #[data]
    #[serde(untagged)]
    enum Entry {
        Credit(Credit),
        Debit(Debit),
    }
    // Whether schemars declares the tag of a struct or not, the fn must not get the other struct.
    let tool = TestTool::with_input::<Entry>();
    assert_eq!(tool.get_error_paths(json!({ "kind": "Debit", "x": 1 }))[0], "/kind");
}

#[test]
fn long_list_of_unions_is_accepted() {
    let refunds = vec![json!({ "order": "a", "cents": 1 }); 5000];
    let purges = vec![json!({ "note": "a" }); 5000];
    let sent = json!({ "v": [refunds, purges] });
    assert_eq!(
        TestTool::with_input::<One<(Vec<Refund>, Vec<Purge>)>>().assert_accepted(&sent),
        sent
    );
}

#[test]
fn duplicate_key_is_rejected_at_any_depth() {
    let others: String =
        (0..50).flat_map(|index| ["\"k".into(), index.to_string(), "\":1,".into()]).collect();
    for object in [
        r#"{"eve":1,"eve":1000000}"#.to_owned(),
        r#"{"eve":1,"\u0065ve":1000000}"#.to_owned(),
        format!(r#"{{"eve":1,{others}"eve":1000000}}"#),
    ] {
        let sent = format!(r#"{{"v":[{object}]}}"#);
        for tool in [
            TestTool::with_input::<One<Vec<BTreeMap<String, u32>>>>(),
            TestTool::with_input::<One<Value>>(),
            TestTool::with_input::<Value>(),
        ] {
            let error = tool.call_with_json(&sent).unwrap_err();
            assert!(
                error.message().ends_with(r#""/v/0/eve": the key is given more than once"#),
                "{error}"
            );
        }
    }
}

#[test]
fn two_spellings_of_one_map_key_are_rejected() {
    let id = "123e4567-e89b-12d3-a456-426614174000";
    let sent = json!({ "v": { id: 1, id.to_uppercase(): 1_000_000 } });
    let tool = TestTool::with_input::<One<BTreeMap<uuid::Uuid, u32>>>();
    tool.assert_accepted(json!({ "v": { id: 1, id.replace('1', "2"): 2 } }));
    assert!(tool.get_errors(&sent)[0].ends_with("the key is given more than once"));
    assert_eq!(TestTool::with_input::<One<BTreeMap<String, u32>>>().assert_accepted(&sent), sent);

    let addresses = TestTool::with_input::<BTreeMap<std::net::IpAddr, u8>>();
    assert_eq!(addresses.get_error_paths(json!({ "::1": 1, "0::1": 2 })), ["/0::1"]);
    let prices = TestTool::with_input::<BTreeMap<rust_decimal::Decimal, u8>>();
    assert_eq!(prices.get_error_paths(json!({ "1.5": 1, "15": 2, "1.50": 3 })), ["/1.50"]);
    let numbers = TestTool::with_input::<BTreeMap<i8, u8>>();
    assert_eq!(numbers.get_error_paths(json!({ "1": 1, "01": 2 })).len(), 1);
    assert_eq!(numbers.get_error_paths(json!({ "0": 1, "-0": 2 })).len(), 1);
}

/// `keys` are two spellings of one `K`, and another `K`.
fn check_key_spellings<K: Data + Ord>([first, respelled, other]: [&str; 3]) {
    let tool = TestTool::with_input::<One<BTreeMap<K, u8>>>();
    let received = tool.assert_accepted(json!({ "v": { first: 1, other: 2 } }));
    assert_eq!(received["v"].as_object().unwrap().len(), 2);
    let errors = tool.get_errors(json!({ "v": { first: 1, respelled: 2 } }));
    assert!(errors[0].ends_with("the key is given more than once"), "{errors:?}");
}

#[test]
fn two_spellings_of_a_time_url_or_path_key_are_rejected() {
    check_key_spellings::<chrono::DateTime<chrono::Utc>>([
        "2026-01-01T12:00:00Z",
        "2026-01-01T13:00:00.0+01:00",
        "2026-01-01T13:00:00Z",
    ]);
    check_key_spellings::<NaiveDate>(["2026-01-05", "2026-1-5", "2026-05-01"]);
    check_key_spellings::<chrono::NaiveTime>(["09:30:00", "9:30", "09:30:01"]);
    check_key_spellings::<url::Url>(["https://a.test/", "HTTPS://A.test:443", "https://a.test/b"]);
    check_key_spellings::<std::net::SocketAddr>(["[::1]:80", "[0::1]:80", "[::1]:81"]);
    check_key_spellings::<std::path::PathBuf>(["a/b", "a//b/", "a/B"]);
    check_key_spellings::<rust_decimal::Decimal>(["1_000", "0.1e4", "0.001"]);
}

#[test]
fn recursive_untagged_enum_is_refused_beyond_cost_limit() {
    #[data]
    #[serde(untagged)]
    enum Chain {
        Left { next: Box<Chain>, left: u8 },
        Right { next: Box<Chain>, right: u8 },
        End(u8),
    }
    let nest = |depth| json!({ "v": (0..depth).fold(json!(0), |next, _| json!({ "next": next, "right": 1 })) });
    let tool = TestTool::with_input::<One<Chain>>();
    assert_eq!(tool.assert_accepted(nest(10)), nest(10));
    assert!(tool.get_errors(nest(40))[0].contains("nest them less deeply"));
}

#[test]
fn recursive_enum_with_distinct_keys_is_accepted_at_any_depth() {
    #[data]
    #[serde(untagged)]
    enum Filter {
        Not { not: Box<Filter> },
        All { all: Vec<Filter> },
        Name(String),
    }
    let sent =
        json!({ "v": (0..30).fold(json!("a"), |inner, _| json!({ "all": [{ "not": inner }] })) });
    assert_eq!(TestTool::with_input::<One<Filter>>().assert_accepted(&sent), sent);
}

#[data]
struct OptionalParts {
    #[serde(flatten)]
    point: Option<Point>,
    #[serde(flatten)]
    refund: Option<Refund>,
    #[serde(flatten)]
    target: Option<Target>,
}

#[data]
#[serde(untagged)]
enum Nested {
    Purge { v: Purge, x: Cents },
    Refunds { v: Vec<Refund> },
    Optional { note: Option<String>, v: Option<Overlapping>, y: u8 },
    Map(BTreeMap<String, PointOrList>),
}

#[data]
struct Flattened {
    #[serde(flatten)]
    shape: Option<Internal>,
    #[serde(flatten)]
    inner: Option<One<Purge>>,
    note: Option<String>,
}

#[data]
#[serde(untagged)]
enum WithFallback {
    Line {
        x: u32,
        y: u32,
        order: String,
    },
    Purge {
        cents: Cents,
        #[serde(flatten)]
        point: Option<Point>,
    },
    Optional {
        y: Option<Cents>,
        order: Option<String>,
    },
    Number {
        x: u8,
        y: Option<u32>,
    },
}

#[data]
struct WithOthers {
    #[serde(flatten)]
    range: Option<Range>,
    #[serde(flatten)]
    others: BTreeMap<String, Value>,
}

/// Generates objects from the keys of the types above, with values that are often valid.
fn arb_object() -> impl Strategy<Value = Value> {
    let members = [
        json!({ "order": "a" }),
        json!({ "order": "b", "cents": 5 }),
        json!({ "cents": 0 }),
        json!({ "x": 0 }),
        json!({ "x": 300 }),
        json!({ "x": 1, "y": 2 }),
        json!({ "y": 2 }),
        json!({ "note": "n" }),
        json!({ "from": "2026-01-01" }),
        json!({ "from": "2026-01-01", "to": "2026-01-02" }),
        json!({ "user": 1 }),
        json!({ "type": "rect", "width": 1 }),
        json!({ "k": [1, 2] }),
        json!({ "k": [1] }),
    ];
    let flat = prop::collection::vec(select(members.to_vec()), 0..3).prop_map(|parts| {
        parts.iter().flat_map(|part| part.as_object().unwrap().clone()).collect::<Value>()
    });
    (flat.clone(), flat, 0..4).prop_map(|(mut outer, inner, nesting)| {
        match nesting {
            0 => outer["v"] = inner,
            1 => outer["v"] = json!([{ "order": "a" }, inner]),
            _ => {}
        }
        outer
    })
}

/// Whether `received` has all of `sent`. It may also have `null` for an absent `Option`.
fn contains_value(received: &Value, sent: &Value) -> bool {
    match (received, sent) {
        (Value::Object(received), Value::Object(sent)) => (sent.iter()).all(|(key, value)| {
            received.get(key).is_some_and(|other| contains_value(other, value))
        }),
        (Value::Array(received), Value::Array(sent)) => {
            received.len() == sent.len()
                && received.iter().zip(sent).all(|(other, value)| contains_value(other, value))
        }
        _ => received == sent,
    }
}

/// Asserts that a call is accepted exactly if it is valid and plain serde loses none of it.
fn check_delivery<T: Data>() {
    let tool = TestTool::with_input::<One<Vec<T>>>();
    let untyped = TestTool::with_schema(schemars::schema_for!(One<Vec<T>>).to_value());
    let config = Config {
        cases: 600,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..Config::default()
    };
    let accepted_count = std::cell::Cell::new(0);
    let outcome = TestRunner::new(config).run(&arb_object(), |object| {
        let sent = json!({ "v": [object] });
        let is_lossless = serde_json::from_value::<One<Vec<T>>>(sent.clone())
            .is_ok_and(|value| contains_value(&json!(value), &sent));
        match tool.call_with_json(&sent.to_string()) {
            Ok(echo) => {
                prop_assert!(
                    contains_value(&serde_json::from_str(&echo).unwrap(), &sent),
                    "{echo}"
                );
                accepted_count.update(|count| count + 1);
            }
            Err(error) => {
                prop_assert_eq!(error.code(), "invalid_input");
                prop_assert!(!(is_lossless && untyped.call_with_value(&sent).is_ok()), "{error}");
            }
        }
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{}: {error}", T::schema_name()));
    assert!(accepted_count.get() >= 5, "{} was hardly ever accepted", T::schema_name());
}

#[test]
fn untagged_enums_deliver_all_or_reject() {
    check_delivery::<Refund>();
    check_delivery::<Overlapping>();
    check_delivery::<Nested>();
    check_delivery::<WithFallback>();
}

#[test]
fn flattened_options_deliver_all_or_reject() {
    check_delivery::<Purge>();
    check_delivery::<Flattened>();
    check_delivery::<WithOthers>();
    check_delivery::<OptionalParts>();
}
