{{ config(materialized="external", location="../published/" ~ var("day") ~ ".parquet") }}

select * from {{ ref("visits") }} where cast(seen_at as date) = '{{ var("day") }}'
