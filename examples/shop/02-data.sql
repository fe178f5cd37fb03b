-- The rows follow from arithmetic alone, so every load gives the same answers.
INSERT INTO customers
SELECT n, 'Customer ' || n, 'customer' || n || '@example.com', '555-01' || to_char(n % 100, 'FM00'),
       (ARRAY['Ireland', 'Portugal', 'Japan', 'Canada', 'Kenya'])[1 + n * n % 13 % 5], date '2023-01-01' + n
FROM generate_series(1, 300) n;

INSERT INTO products VALUES
    (1, 'Assam Breakfast', 'black', 6.50),
    (2, 'Smoked Souchong', 'black', 8.90),
    (3, 'Spring Sencha', 'green', 11.20),
    (4, 'Jasmine Pearls', 'green', 14.00),
    (5, 'Roasted Oolong', 'oolong', 12.75),
    (6, 'Silver Needle', 'white', 19.50),
    (7, 'Garden Mint', 'herbal', 4.25),
    (8, 'Honeybush', 'herbal', 5.10);

INSERT INTO orders
SELECT n, 1 + n * 37 % 300, date '2024-01-01' + n % 365,
       CASE WHEN n % 17 = 0 THEN 'cancelled' WHEN n % 5 = 0 THEN 'placed' ELSE 'shipped' END::order_status
FROM generate_series(1, 2000) n;

INSERT INTO order_items
SELECT n, 1 + (n + line * 3) % 8, 1 + n * line % 4
FROM generate_series(1, 2000) n, generate_series(1, 1 + n % 3) line;

ANALYZE customers, products, orders, order_items;
