//! A server with its own database, in which the tenant `acme` has the invoices of `invoices.csv`.

use omni_mcp::{File, Page, Tokens, prelude::*, serde_json::Value, testing::Client};
use omni_mcp_tests::{HttpServer, build_command};
use sqlx::PgPool;

use omni_mcp_tests::postgres::Postgres;

pub const HEADER: &str = "number,customer,total_cents,refunded_cents\n";
const TOKENS: &str = include_str!("../../demo-tokens.txt");

pub struct Fixture {
    pub server: Server,
    pub pool: PgPool,
    postgres: Postgres,
}

impl Fixture {
    pub async fn start() -> Result<Self> {
        let postgres = Postgres::start(&[]);
        let pool = postgres.create_pool();
        let builder = Server::builder("billing", "test").tokens(Tokens::parse(TOKENS)?);
        let server = billing::configure_server(builder, pool.clone()).build()?;
        server.prepare_to_serve().await?;
        let fixture = Self { server, pool, postgres };
        import_csv(&fixture.connect_client("ada"), include_str!("../../invoices.csv")).await?;
        Ok(fixture)
    }

    /// Returns a client that accepts every confirmation.
    pub fn connect_client(&self, token: &str) -> Client {
        Client::new(&self.server).token(token).confirm(true)
    }

    /// Starts the binary on the same database.
    pub async fn start_replica(&self) -> HttpServer {
        let mut command = build_command(env!("CARGO_BIN_EXE_billing"));
        command.env("DATABASE_URL", self.postgres.url()).env("OMNI_TOKENS", TOKENS);
        HttpServer::start(&mut command).await
    }
}

pub async fn import_csv(client: &Client, csv: &str) -> Result<Value> {
    client.call("invoice.import", json!({ "file": File::new("upload.csv", "text/csv", csv) })).await
}

pub async fn search_invoices(client: &Client, arguments: Value) -> Result<Page<Value>> {
    client.call("invoice.search", arguments).await
}
