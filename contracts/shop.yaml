# Three dirty CSV files in; clean tables, and a file of rejects for each, out.
source:
  path: ${SHOP_DATA:-sample://shop}
target:
  url: ${SHOP_URL:-sqlite:///output/shop.sqlite}
defaults:
  null_values: [NaN]
tables:
  customers:
    from: customers.csv
    key: customer_id
    columns:
      customer_id: {type: int}
      name:        {type: varchar(255), required: true, clean: [squish, title]}
      email:       {type: varchar(255), required: true, clean: [lower], format: email}
      country:     {type: varchar(3), required: true, clean: [country_code]}
      created_at:  {type: date, required: true, date_order: dmy}
  products:
    from: products.csv
    key: product_id
    columns:
      product_id: {type: int}
      name:       {type: varchar(255), required: true, clean: [squish, title], keep_case: [HDMI, LED, STEM, USB]}
      category:   {type: varchar(255), required: true, clean: [squish, title]}
      price:      {type: "decimal(10,2)", required: true, check: price > 0}
  orders:
    from: orders.csv
    key: [order_id, customer_id, product_id]
    columns:
      order_id:    {type: int}
      customer_id: {type: int, references: customers}
      product_id:  {type: int, references: products}
      quantity:    {type: int, required: true, check: quantity > 0}
      order_date:  {type: date, required: true}
