FROM python:3.14-slim AS build
WORKDIR /src
COPY . .
RUN python3 -m venv /opt/remit && /opt/remit/bin/pip install --no-cache-dir .

FROM python:3.14-slim
RUN groupadd --gid 10001 remit && useradd --uid 10001 --gid 10001 --create-home remit
RUN install -d -o 10001 -g 10001 -m 0700 /var/lib/remit
COPY --from=build /opt/remit /opt/remit
ENV PATH=/opt/remit/bin:$PATH
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# Mount the folder that holds remit.yaml here, and give it `state_dir: /var/lib/remit`.
WORKDIR /etc/remit
VOLUME /var/lib/remit
EXPOSE 8080 8081 9464
HEALTHCHECK --interval=10s --timeout=8s --start-period=60s CMD ["python3", "-I", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["remit"]
CMD ["serve"]
