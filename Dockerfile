FROM python:3.13-slim

COPY requirements.txt /src/
RUN pip install --no-cache-dir -r /src/requirements.txt
COPY . /src
RUN pip install --no-cache-dir --no-deps /src && rm -r /src \
    && useradd --system fairweather && install -d -m 700 -o fairweather /data

USER fairweather
ENV FAIRWEATHER_DATA=/data PYTHONUNBUFFERED=1
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["fairweather", "serve", "--host", "0.0.0.0"]
