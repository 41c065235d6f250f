use std::sync::LazyLock;

use regex::Regex;

/// A character that has no glyph, looks like a space, or reorders its neighbours. A person who
/// approves a call must see each of these.
pub(crate) static INVISIBLE_CHARACTER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\p{Other}\p{Separator}\p{Default_Ignorable_Code_Point}\u{2800}--[ ]]")
        .expect("the pattern is valid")
});
