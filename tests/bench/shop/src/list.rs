/// Calls the macro `$define` with all the tools, each in the form
/// `name(Input { field: Type, .. }) -> Output = body, danger, description;`.
#[macro_export]
macro_rules! tools {
    ($define:ident) => {
        $crate::fill! {
            $define! {
                get_price($crate::Item { sku: String, qty: u32 }) -> $crate::Price
                    = price, "read", "Work out what an item costs.";
                buy_item($crate::Item { sku: String, qty: u32 }) -> $crate::Price
                    = price, "write", "Buy an item.";
                quote_order($crate::Order { lines: Vec<$crate::Line> }) -> $crate::Invoice
                    = invoice, "read", "Work out what an order costs.";
                place_order($crate::Order { lines: Vec<$crate::Line> }) -> $crate::Invoice
                    = invoice, "write", "Place an order.";
                save_note($crate::Note { text: String }) -> $crate::Note
                    = echo, "write", "Save a note.";
                save_menu($crate::Menu { categories: Vec<$crate::Category> }) -> $crate::Menu
                    = echo, "write", "Save the tree of categories.";
                save_readings($crate::Readings { values: Vec<f64> }) -> $crate::Readings
                    = echo, "write", "Save the readings of a scale.";
                #(
                    search_~N($crate::Search<N> { query: String, limit: u32 }) -> $crate::Hits<N>
                        = search, "read", "Search one aisle of the shop.";
                )*
            }
        }
    };
}

#[cfg(not(feature = "thousand"))]
#[doc(hidden)]
#[macro_export]
macro_rules! fill {
    ($($tools:tt)*) => { $crate::seq!(N in 7..100 { $($tools)* }); };
}

#[cfg(feature = "thousand")]
#[doc(hidden)]
#[macro_export]
macro_rules! fill {
    ($($tools:tt)*) => { $crate::seq!(N in 7..1000 { $($tools)* }); };
}
