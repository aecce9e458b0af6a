{{ config(materialized="table") }}

select seen_at, age from read_parquet('../visits.parquet')
