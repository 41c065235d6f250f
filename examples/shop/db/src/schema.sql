CREATE TABLE account (
    id           TEXT PRIMARY KEY,
    token_sha256 BLOB NOT NULL UNIQUE,
    scopes       TEXT NOT NULL
) STRICT;

CREATE TABLE product (
    sku         TEXT PRIMARY KEY,
    name        TEXT NOT NULL,
    price_cents INTEGER NOT NULL,
    stock       INTEGER NOT NULL CHECK (stock >= 0)
) STRICT;

CREATE TABLE purchase (
    id          INTEGER PRIMARY KEY,
    account     TEXT NOT NULL,
    sku         TEXT NOT NULL REFERENCES product,
    qty         INTEGER NOT NULL,
    total_cents INTEGER NOT NULL,
    cancelled   INTEGER NOT NULL DEFAULT FALSE
) STRICT;

CREATE INDEX purchase_by_account ON purchase (account, id);

INSERT INTO product VALUES
    ('CB-310', 'USB-C cable, 2 m', 1200, 140),
    ('HP-550', 'Closed headphones', 14900, 0),
    ('KB-204', 'Mechanical keyboard', 8900, 12),
    ('KB-310', 'Split keyboard', 21900, 2),
    ('MN-270', 'Monitor, 27 inch', 32900, 5),
    ('MS-110', 'Wireless mouse', 3500, 48),
    ('WC-720', 'Webcam', 5900, 9);
