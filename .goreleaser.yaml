# goreleaser release --snapshot --clean
version: 2
project_name: singletond

builds:
  - main: ./cmd/singletond
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]

archives:
  - files: [README.md, config.example.yaml, docs/*, deploy/**/*]

nfpms:
  - formats: [deb]
    section: admin
    maintainer: The singletond project
    description: A cron replacement for jobs that must never run twice
    dependencies: [passwd]
    recommends: [ca-certificates]
    scripts: {postinstall: deploy/systemd/postinst, preremove: deploy/systemd/prerm}
    contents:
      - {src: deploy/systemd/singletond.service, dst: /lib/systemd/system/singletond.service}
      - {src: deploy/systemd/config.yaml, dst: /etc/singletond/config.yaml, type: config|noreplace}
      - {src: README.md, dst: /usr/share/doc/singletond/README.md}
      - {src: config.example.yaml, dst: /usr/share/doc/singletond/config.example.yaml}
      - {src: docs, dst: /usr/share/doc/singletond/docs, type: tree}
      - {src: deploy/grafana, dst: /usr/share/doc/singletond/deploy/grafana, type: tree}
      - {src: deploy/prometheus, dst: /usr/share/doc/singletond/deploy/prometheus, type: tree}

snapshot:
  version_template: "{{ incpatch .Version }}-{{ .ShortCommit }}"

changelog:
  disable: true
