forbidden:
  - public.customers.email
  - public.customers.phone
canaries:
  - canary-91c2@example.test
