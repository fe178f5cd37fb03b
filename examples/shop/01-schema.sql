-- An invented tea shop.
CREATE TYPE order_status AS ENUM ('placed', 'shipped', 'cancelled');

CREATE TABLE customers (
    id        integer PRIMARY KEY,
    name      text NOT NULL,
    email     text NOT NULL UNIQUE,
    phone     text,
    country   text NOT NULL,
    joined_on date NOT NULL
);

CREATE TABLE products (
    id    integer PRIMARY KEY,
    name  text NOT NULL,
    kind  text NOT NULL,
    price numeric(6, 2) NOT NULL CHECK (price > 0)
);
COMMENT ON COLUMN products.price IS 'Euros for 100 grams';

CREATE TABLE orders (
    id          integer PRIMARY KEY,
    customer_id integer NOT NULL REFERENCES customers,
    placed_on   date NOT NULL,
    status      order_status NOT NULL
);
CREATE INDEX ON orders (customer_id);

CREATE TABLE order_items (
    order_id   integer REFERENCES orders ON DELETE CASCADE,
    product_id integer REFERENCES products,
    quantity   integer NOT NULL,
    PRIMARY KEY (order_id, product_id)
);

-- Nobody labels this view, yet `recipient` is restricted: it is derived from the address.
CREATE VIEW newsletter AS
SELECT id AS customer_id, name || ' <' || email || '>' AS recipient, country FROM customers;
