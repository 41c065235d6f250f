//! Tests the billing server on PostgreSQL, in process and through its binary.

mod fixture;
mod invoices;
mod payouts;
mod refunds;
