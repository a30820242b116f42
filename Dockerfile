# The starling command alone, for the built-in models and for relays. docs/operating.md says how to run it.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -ldflags=-s -o /image/usr/local/bin/starling ./cmd/starling
# The certificates are for downloading data sets. Sites know each other by their keys.
RUN install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt \
	&& install -d -m 1777 /image/tmp \
	&& install -d -o 65532 -g 65532 /image/work

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV PATH=/usr/local/bin STARLING_CACHE=/work/cache
WORKDIR /work
ENTRYPOINT ["starling"]
CMD ["--help"]
