# The runtime image needs a shell and wget. Add what your jobs need in an image of your own.
ARG BUILD_IMAGE=golang:1.26-alpine
ARG RUNTIME_IMAGE=alpine:3.22

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=${VERSION}" -o /singletond ./cmd/singletond

FROM ${RUNTIME_IMAGE}
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /singletond /usr/local/bin/singletond
# A SQLite file inside a container would let every replica run every tick.
ENV SINGLETOND_REQUIRE_DATABASE=1 SINGLETOND_LISTEN=:9758
USER 65532:65532
EXPOSE 9758
HEALTHCHECK --interval=10s --timeout=3s CMD ["wget", "-q", "-O", "/dev/null", "http://127.0.0.1:9758/healthz"]
ENTRYPOINT ["/usr/local/bin/singletond"]
CMD ["run"]
