-- The span that a draft's next step continues. Written only while traces are exported.
CREATE TABLE traces (
    draft       uuid PRIMARY KEY,
    traceparent text NOT NULL
);
